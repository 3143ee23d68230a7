// Command 2: a signal to the container whose pid file holds PID.
#include <csignal>

#include "executor/api/nodemanager.h"
#include "executor/client/client.h"
#include "executor/frontend/forms.h"

namespace bobbin::frontend {
namespace {

constexpr int kMaxTries = 20;

Result<api::ContainerReply> send(const Signal& form) {
  const api::PidSignalParameters parameters{form.run_as, form.pid, form.number};
  for (int tries = 1;; ++tries) {
    auto sent = client::Client().call<api::ContainerReply>(api::nodemanager_method("Signal"), parameters);
    if (sent || sent.error().cause != Cause::kInterrupted || tries == kMaxTries) return sent;
  }
}

bool group_exists(pid_t group) { return group > 1 && (killpg(group, 0) == 0 || errno == EPERM); }

}  // namespace

// A recovering NodeManager gives a container up for lost if one poll fails, so a poll is answered even
// when no daemon can be started.
Result<int> perform(const Signal& form) {
  const auto sent = send(form);
  if (sent) return kSuccess;
  const Error& error = sent.error();
  if (error.cause == Cause::kNoSuchContainer) return refuse(kNoSuchProcess, error.message);
  if (error.cause == Cause::kUser) return refuse(kFailed, error.message);
  if (form.number != 0) return refuse(kCannotSignal, error.message);
  if (group_exists(form.pid)) return kSuccess;
  return refuse(kNoSuchProcess, "process group ", form.pid, " is gone");
}

}  // namespace bobbin::frontend
