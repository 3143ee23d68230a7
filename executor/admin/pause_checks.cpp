// What a pause can free on this node.
#include <unistd.h>

#include "cgroups/layout.h"
#include "cgroups/swap.h"
#include "executor/admin/checks.h"
#include "executor/api/units.h"

namespace bobbin::admin {
namespace {

constexpr std::pair kKernelWithReclaim{5, 19};
constexpr std::pair kKernelThatOverrulesSwappiness{6, 11};

std::string add_swap_file(uint64_t bytes) {
  return text("fallocate -l ", std::max<uint64_t>(bytes >> 20, 1024),
              "M /var/bobbin.swap && chmod 600 /var/bobbin.swap && mkswap /var/bobbin.swap && swapon "
              "/var/bobbin.swap");
}

bool memory_is_on_v2() {
  const auto layout = cgroups::discover();
  return layout && layout->front().has("memory");
}

bool never_swaps() {
  const auto value = open_path("/proc/sys/vm/swappiness", O_RDONLY).and_then([](const Fd& file) {
    return read_all(file, 16);
  });
  return value && trim(*value) == "0";
}

Finding check_swap(uint64_t capacity) {
  const cgroups::Swap swap = cgroups::read_swap();
  const std::string otherwise =
      "; a paused job is killed if a guaranteed one needs the memory that it keeps (under a NodeManager, by "
      "the kernel)";
  if (swap.zram_bytes > 0) {
    return {"pause", Status::kOk,
            text("a pause frees CPU, and memory as far as it compresses into ", format_size(swap.zram_bytes),
                 " of zram",
                 swap.disk_bytes > 0
                     ? text(" or goes to ", format_size(swap.disk_free_bytes), " of free swap on disk")
                     : "",
                 otherwise)};
  }
  if (swap.disk_free_bytes * 20 > swap.disk_bytes)
    return {"pause", Status::kOk,
            text("a pause frees CPU, and up to ", format_size(swap.disk_free_bytes),
                 " of memory, to swap on disk")};
  return {"pause", Status::kWarn,
          text(swap.disk_bytes == 0 ? "there is no swap" : "swap is full",
               ", so a pause frees CPU and page cache only", otherwise,
               ". Add swap on disk, or zram: modprobe zram && d=$(zramctl -f -s ", capacity >> 21,
               "M) && mkswap $d && swapon $d"),
          add_swap_file(capacity)};
}

}  // namespace

Findings check_pause(const daemon::Settings& settings) {
  if (!settings.reclaim) return {{"pause", Status::kWarn, "pause.reclaim is off, so a pause frees CPU only"}};
  if (memory_is_on_v2() && kernel_version() < kKernelWithReclaim) {
    return {{"pause", Status::kWarn,
             "this kernel lacks memory.reclaim, so a pause frees CPU only: boot 5.19 or later"}};
  }
  Findings findings = {check_swap(settings.policy.capacity.memory)};
  if (memory_is_on_v2() && kernel_version() < kKernelThatOverrulesSwappiness && never_swaps()) {
    findings.push_back({"pause", Status::kWarn,
                        "with vm.swappiness=0 this kernel does not swap a paused job out",
                        "sysctl vm.swappiness=1"});
  }
  return findings;
}

}  // namespace bobbin::admin
