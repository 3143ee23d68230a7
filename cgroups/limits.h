// Memory, CPU and process limits, on v2 controllers or v1.
#pragma once

#include "cgroups/placement.h"
#include "common/resources.h"

namespace bobbin::cgroups {

struct Allocation {
  Limits limits;
  ExecutionType execution_type = ExecutionType::kGuaranteed;
};

// Sets up a new container's cgroups. A limit that cannot be applied is an error.
Result<> apply_allocation(const Placement& placement, const Allocation& allocation);

}  // namespace bobbin::cgroups
