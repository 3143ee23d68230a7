// What a container is given, and what it has used.
#pragma once

#include <cstdint>

#include "common/fields.h"

namespace bobbin {

enum class ExecutionType : uint8_t { kGuaranteed, kOpportunistic };
constexpr auto names_of(ExecutionType /*tag*/) { return std::array{"GUARANTEED", "OPPORTUNISTIC"}; }

// Zero means no limit.
constexpr uint64_t kMinMemoryBytes = 1 << 20;
constexpr double kMinCpus = 0.01;  // the kernel's shortest quota, 1 ms in 100
constexpr double kMaxCpus = 100'000;
constexpr uint32_t kMaxPids = 4 << 20;

struct Limits {
  uint64_t memory_bytes = 0;
  uint32_t millicpus = 0;
  uint32_t pids = 0;
  BOBBIN_FIELDS(memory_bytes, millicpus, pids)
};

struct Usage {
  double cpu_seconds = 0;
  uint64_t memory_bytes = 0;  // resident, page cache included
  uint64_t memory_peak_bytes = 0;
  uint64_t swap_bytes = 0;
  uint64_t processes = 0;  // threads count too, as they do against the limit
  uint64_t oom_kills = 0;
  BOBBIN_FIELDS(cpu_seconds, memory_bytes, memory_peak_bytes, swap_bytes, processes, oom_kills)
};

// The percentage of the last ten seconds in which some process waited for each.
struct Pressure {
  double cpu = 0;
  double memory = 0;
  double io = 0;
  BOBBIN_FIELDS(cpu, memory, io)
};

}  // namespace bobbin
