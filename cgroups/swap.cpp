#include "cgroups/swap.h"

#include <unistd.h>

#include "common/fd.h"

namespace bobbin::cgroups {
namespace {

constexpr int64_t kLargestReserve = 2LL << 30;

std::string read_file(const std::string& path) { return read_path(path, 16 << 20).value_or(""); }

std::vector<std::string> words_of(std::string line) {
  for (char& each : line) each = each == '\t' ? ' ' : each;
  return split(line, ' ');
}

uint64_t number_at(const std::vector<std::string>& words, size_t index) {
  return index < words.size() ? parse_number<uint64_t>(words[index]).value_or(0) : 0;
}

// /proc/swaps spells a blank or a backslash as three octal digits.
std::string unescaped(std::string name) {
  for (size_t at = 0; (at = name.find('\\', at)) != std::string::npos && at + 3 < name.size(); ++at) {
    unsigned char code = 0;
    std::from_chars(&name[at + 1], &name[at + 4], code, 8);
    name.replace(at, 4, 1, static_cast<char>(code));
  }
  return name;
}

// MemAvailable leaves out the free pages that each CPU keeps for itself, which can be hundreds of megabytes.
int64_t free_in_cpu_lists() {
  uint64_t pages = 0;
  for (const auto& line : split(read_file("/proc/zoneinfo"), '\n'))
    pages += line.starts_with("count:") ? number_at(words_of(line), 1) : 0;
  return static_cast<int64_t>(pages) * sysconf(_SC_PAGESIZE);
}

}  // namespace

// After a heading, /proc/swaps gives name, type, size and use, in KiB.
std::vector<SwapArea> read_swap_areas() {
  std::vector<SwapArea> areas;
  for (const auto& line : split(read_file("/proc/swaps"), '\n')) {
    const auto words = words_of(line);
    if (number_at(words, 2) == 0) continue;
    const bool zram = split_path(words[0]).name.starts_with("zram") && words[1] == "partition";
    areas.push_back({unescaped(words[0]), zram, number_at(words, 2) << 10, number_at(words, 3) << 10});
  }
  return areas;
}

// The third figure of mm_stat is the pool's size.
Swap read_swap() {
  Swap swap;
  for (const SwapArea& area : read_swap_areas()) {
    swap.used_bytes += area.used_bytes;
    if (area.is_zram) {
      swap.zram_bytes += area.bytes;
      swap.zram_pool_bytes +=
          number_at(words_of(read_file("/sys/block/" + split_path(area.path).name + "/mm_stat")), 2);
    } else {
      swap.disk_bytes += area.bytes;
      swap.disk_free_bytes += area.bytes - area.used_bytes;
    }
  }
  return swap;
}

int64_t read_spare_memory(int64_t wanted) {
  const std::string figures = read_file("/proc/meminfo");
  auto bytes = [&](std::string_view key) {
    return static_cast<int64_t>(number_at(words_of(std::string(keyed_line(figures, key).value_or(""))), 0)
                                << 10);
  };
  const int64_t spare = bytes("MemAvailable:") - std::min(bytes("MemTotal:") / 20, kLargestReserve);
  return spare >= wanted ? spare : spare + free_in_cpu_lists();
}

}  // namespace bobbin::cgroups
