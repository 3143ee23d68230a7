// Reaching a container's processes, and no others.
#pragma once

#include "helper/shared/context.h"

namespace bobbin::helper {

Result<std::vector<pid_t>> all_processes(const cgroups::Cgroup& cgroup);
// The directory stays with one process, whose cgroup is checked through it. ESRCH if that is another.
Result<Fd> open_member(pid_t pid, const cgroups::Place& place);

template <class T>
bool has_left(const Result<T>& result) {
  return failed_with(result, ENOENT) || failed_with(result, ESRCH);
}

// Fails with ESRCH unless the process is in the recorded container's cgroup.
Result<Fd> hold_leader(const Context& helper, const ContainerId& id, pid_t leader);
Result<> signal_job(const Fd& leader, pid_t group, int number);

}  // namespace bobbin::helper
