// Where this host can put a paused job's memory.
#pragma once

#include <cstdint>
#include <string_view>

namespace bobbin::cgroups {

struct Swap {
  uint64_t disk_bytes = 0;
  uint64_t disk_free_bytes = 0;
  uint64_t zram_bytes = 0;
  uint64_t used_bytes = 0;  // on both kinds
  // zram keeps what it is given in memory, compressed, and charges that to no cgroup.
  uint64_t zram_pool_bytes = 0;
};

Swap read_swap();

}  // namespace bobbin::cgroups
