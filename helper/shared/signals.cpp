#include "helper/shared/signals.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "common/process.h"

namespace bobbin::helper {
namespace {

constexpr unsigned kSignalProcessGroup = 1U << 2;  // PIDFD_SIGNAL_PROCESS_GROUP, Linux 6.9

// Older kernels can name a group only by number. The leader is then checked an instant before, and the
// sender has only the rights of the container's user and of the service account.
Result<> signal_group(const Fd& leader, pid_t group, int number) {
  if (syscall(SYS_pidfd_send_signal, leader.get(), number, nullptr, kSignalProcessGroup) == 0) return {};
  if (errno != EINVAL) return fail_with_errno(errno, "signal process group ", group);
  TRY(check(syscall(SYS_pidfd_send_signal, leader.get(), 0, nullptr, 0), "signal process ", group));
  return check(killpg(group, number), "signal process group ", group);
}

}  // namespace

Result<Fd> hold_leader(const Context& helper, const ContainerId& id, pid_t leader) {
  Fd handle = TRY(open_pidfd(leader));
  if (contains(TRY(TRY(helper.cgroup_of(id)).processes()), leader)) return handle;
  return fail_with_errno(ESRCH, "process ", leader, " is not in container ", id);
}

Result<> signal_job(const Fd& leader, pid_t group, int number) {
  TRY(signal_group(leader, group, number));
  // A stopped job would never run its handler.
  if (number == SIGTERM) (void)signal_group(leader, group, SIGCONT);
  return {};
}

}  // namespace bobbin::helper
