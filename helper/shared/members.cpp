#include "helper/shared/members.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "cgroups/delegation.h"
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

Result<std::vector<pid_t>> all_processes(const cgroups::Cgroup& cgroup) {
  std::vector<pid_t> pids = cgroups::children_processes(cgroup);
  for (const pid_t pid : TRY(cgroup.processes())) pids.push_back(pid);
  return pids;
}

Result<Fd> open_member(pid_t pid, const cgroups::Place& place) {
  Fd process = TRY(open_path(text("/proc/", pid), kDirectory));
  const auto lines = split(TRY(read_beneath(process, "cgroup", 1 << 20)), '\n');
  if (lines.empty() || !lines.back().starts_with("0::") ||
      (lines.back() + "/").find(text("/", place.path, "/")) == std::string::npos)
    return fail_with_errno(ESRCH, "process ", pid);
  return process;
}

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
