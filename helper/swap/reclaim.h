// Pushing a frozen container's memory out to swap, and dropping its page cache.
#pragma once

#include "cgroups/cgroup.h"

namespace bobbin::cgroups {

// Blocks until nothing more can be freed, or until `freezer` is thawed. It uses SIGALRM.
// `borrowed` says that the memory cgroup is the NodeManager's.
Result<> reclaim(const Cgroup& memory, bool borrowed, const Cgroup& freezer);

}  // namespace bobbin::cgroups
