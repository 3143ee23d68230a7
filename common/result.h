// The one way that Bobbin reports failure. Context is added on the way up:
// "pause c_17: write cgroup.freeze: Permission denied".
#pragma once

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <string>
#include <tl/expected.hpp>
#include <utility>

#include "common/fields.h"
#include "common/text.h"

namespace bobbin {

// What kind of thing went wrong, for callers that answer with a code of their own.
enum class Cause : uint8_t {
  kOther,
  kInvalid,
  kUser,
  kConfiguration,
  kDirectory,
  kCgroup,
  kNoSuchContainer,
  kDenied,
  kState,
  kInterrupted
};
constexpr auto names_of(Cause /*tag*/) {
  return std::array{"other",  "invalid",           "user",   "configuration", "directory",
                    "cgroup", "no_such_container", "denied", "state",         "interrupted"};
}

struct Error {
  std::string message;
  int32_t number = 0;  // errno, if a system call failed
  Cause cause = Cause::kOther;
  BOBBIN_FIELDS(message, number, cause)
};

template <class T = void>
using Result = tl::expected<T, Error>;
using Failure = tl::unexpected<Error>;

template <class... Parts>
Failure fail(Cause cause, const Parts&... parts) {
  return Failure(Error{text(parts...), 0, cause});
}

template <class... Parts>
Failure fail(const Parts&... parts) {
  return fail(Cause::kOther, parts...);
}

template <class... Parts>
Failure fail_with_errno(int number, const Parts&... action) {
  return Failure(Error{text(action..., ": ", std::strerror(number)), number, Cause::kOther});
}

// Turns a system call's return value into a Result that names the action.
template <class... Parts>
Result<> check(long returned, const Parts&... action) {
  if (returned < 0) return fail_with_errno(errno, action...);
  return {};
}

template <class T, class... Parts>
Result<T> context(Result<T> result, const Parts&... action) {
  if (!result) result.error().message = text(action..., ": ", result.error().message);
  return result;
}

template <class T>
Result<T> blame(Cause cause, Result<T> result) {
  if (!result) result.error().cause = cause;
  return result;
}

template <class T>
bool failed_with(const Result<T>& result, int number) {
  return !result && result.error().number == number;
}

template <class T>
T unwrap(Result<T>&& result) {
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace bobbin

// The value of a Result; on failure, returns its error from the enclosing function. Not for use inside a
// braced initializer: g++ would not destroy the members that it had already made.
#define TRY(...)                                                    \
  ({                                                                \
    auto tried = (__VA_ARGS__);                                     \
    if (!tried) return ::bobbin::Failure(std::move(tried.error())); \
    ::bobbin::unwrap(std::move(tried));                             \
  })
