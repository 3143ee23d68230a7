// Usage statistics and out-of-memory kills. Reading them needs no privilege.
#pragma once

#include "cgroups/placement.h"
#include "common/usage.h"

namespace bobbin::cgroups {

// A figure that the host does not offer is zero.
Usage read_usage(const Placement& placement);

Pressure read_pressure(const Placement& placement);
Pressure read_node_pressure();

// What is resident, less the page cache, which the kernel takes back by itself when it must.
uint64_t read_memory_without_cache(const Placement& placement);

// False with no memory controller, and on v2 before Linux 5.19.
bool can_reclaim(const Placement& placement);

// The limit that the kernel enforces, whoever set it.
std::optional<uint64_t> read_memory_limit(const Placement& placement);

}  // namespace bobbin::cgroups
