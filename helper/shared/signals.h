// Signalling a job's process group.
#pragma once

#include "helper/shared/context.h"

namespace bobbin::helper {

// Fails with ESRCH unless the process is in the recorded container's cgroup.
Result<Fd> hold_leader(const Context& helper, const ContainerId& id, pid_t leader);
Result<> signal_job(const Fd& leader, pid_t group, int number);

}  // namespace bobbin::helper
