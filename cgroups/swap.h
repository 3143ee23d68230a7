// The host's memory, and where it can put a paused job's.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bobbin::cgroups {

struct SwapArea {
  std::string path;
  bool is_zram = false;
  uint64_t bytes = 0;
  uint64_t used_bytes = 0;
};

std::vector<SwapArea> read_swap_areas();

struct Swap {
  uint64_t disk_bytes = 0;
  uint64_t disk_free_bytes = 0;
  uint64_t zram_bytes = 0;
  uint64_t used_bytes = 0;  // on both kinds
  // zram keeps what it is given in memory, compressed, and charges that to no cgroup.
  uint64_t zram_pool_bytes = 0;

  uint64_t free_bytes() const { return disk_bytes + zram_bytes - used_bytes; }
};

Swap read_swap();

// The memory that is available, less a reserve for the system. Below zero, the node is short. It takes longer
// to tell for sure that it is less than `wanted`.
int64_t read_spare_memory(int64_t wanted = 0);

}  // namespace bobbin::cgroups
