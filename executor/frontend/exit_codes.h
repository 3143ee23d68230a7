// The statuses that a NodeManager knows from Hadoop's executor, and which of them a failure deserves.
#pragma once

#include "common/result.h"
#include "executor/api/types.h"

namespace bobbin::frontend {

enum ExitCode : uint8_t {
  kSuccess = 0,
  kBadArguments = 1,
  kDockerFailed = 1,
  kMaskedStatus = 1,
  kUnknownCommand = 3,
  kUnreadableFile = 5,
  kCannotExecute = 7,
  kCannotSignal = 8,
  kNoSuchProcess = 9,
  kUserDirectory = 20,
  kBadPermissions = 22,
  kBadConfiguration = 24,
  kCgroupFailed = 27,
  kTrafficControlFailed = 28,
  kDockerRefused = 29,
  kFeatureDisabled = 32,
  kScriptCopy = 33,
  kTokensCopy = 34,
  kWorkDirectory = 35,
  kLogDirectory = 36,
  kTmpDirectory = 37,
  kBadContainerId = 43,
  kKeystoreCopy = 45,
  kTruststoreCopy = 46,
  kRuncRefused = 76,
  kBobbinFailed = kStatusBobbinFailed,
  kFailed = 255,
};

// An error carries its exit code as a negative `number`, which no errno is.
template <class... Parts>
Failure refuse(ExitCode code, const Parts&... parts) {
  return Failure(Error{text(parts...), -code});
}

// Gives a failure this code, unless it has one.
template <class T>
Result<T> or_exit(ExitCode code, Result<T> result) {
  if (!result && result.error().number >= 0) result.error().number = -code;
  return result;
}

inline int exit_code_of(const Error& error) {
  if (error.number < 0) return -error.number;
  return error.cause == Cause::kUser ? kFailed : kBobbinFailed;
}

// What command 0 or 1 exits with, and writes to standard error, for a container that has ended.
struct Ending {
  int status = 0;
  std::string remark;
};
Ending ending_of(const api::Container& container);

}  // namespace bobbin::frontend
