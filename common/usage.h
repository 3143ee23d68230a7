// What a container has used, and the range of its limits.
#pragma once

#include "common/resources.h"

namespace bobbin {

constexpr uint64_t kMinMemoryBytes = 1 << 20;
constexpr double kMinCpus = 0.01;  // the kernel's shortest quota, 1 ms in 100
constexpr double kMaxCpus = 100'000;
constexpr uint32_t kMaxPids = 4 << 20;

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
