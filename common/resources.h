// What a container is given.
#pragma once

#include <cstdint>

#include "common/fields.h"

namespace bobbin {

enum class ExecutionType : uint8_t { kGuaranteed, kOpportunistic };
constexpr auto names_of(ExecutionType /*tag*/) { return std::array{"GUARANTEED", "OPPORTUNISTIC"}; }

// Zero means no limit.
struct Limits {
  uint64_t memory_bytes = 0;
  uint32_t millicpus = 0;
  uint32_t pids = 0;
  BOBBIN_FIELDS(memory_bytes, millicpus, pids)
};

// Each of these takes away a limit that a cgroup has.
constexpr Limits kLifted{UINT64_MAX, UINT32_MAX, UINT32_MAX};

}  // namespace bobbin
