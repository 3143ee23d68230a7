// Pushing a frozen container's memory out to swap, and dropping its page cache.
#pragma once

#include "cgroups/cgroup.h"

namespace bobbin::cgroups {

// Blocks until nothing more can be freed, or until `freezer` is thawed. It uses SIGALRM.
Result<> reclaim(const Cgroup& memory, const Cgroup& freezer);

}  // namespace bobbin::cgroups
