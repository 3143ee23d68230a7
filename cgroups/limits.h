// Memory, CPU and process limits, on v2 controllers or v1. A cgroup that the NodeManager made keeps the
// NodeManager's settings.
#pragma once

#include "cgroups/placement.h"
#include "common/resources.h"

namespace bobbin::cgroups {

struct Priority {
  ExecutionType execution_type = ExecutionType::kGuaranteed;
  int nice = 0;
};

struct Allocation {
  Limits limits;
  Priority priority;
};

// If so, no running container may swap, not even in a cgroup of the NodeManager's.
bool swap_is_for_paused_jobs();

// Sets each limit that is not zero, and leaves the others as they are. One that cannot be applied is an
// error.
Result<> apply_limits(const Placement& placement, const Limits& limits);

// An opportunistic container gets only the CPU time that guaranteed ones leave. The kernel compares nice
// levels only within a cgroup, so a guaranteed one's cgroup gets the weight of its level.
Result<> apply_cpu_priority(const Placement& placement, const Priority& priority);

// Sets up a new container's cgroups.
Result<> apply_allocation(const Placement& placement, const Allocation& allocation);

}  // namespace bobbin::cgroups
