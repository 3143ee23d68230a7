// A process that waits for the child of its vfork() counts as frozen, but CRIU would wait for ever for it to
// stop.
#pragma once

#include "cgroups/cgroup.h"

namespace bobbin::cgroups {

constexpr int kMaxVforkTries = 20;
constexpr int kVforkRestMs = 20;
constexpr const char* kStuckInVfork =
    "a process of its has forked with vfork, and the child does not go on to start a program";

// In a frozen cgroup, no other thread is in an uninterruptible sleep.
inline bool is_in_vfork(const Cgroup& frozen) {
  constexpr size_t kMaxBytes = 64 << 20;
  const auto threads =
      split(read_beneath(frozen.directory(), "cgroup.threads", kMaxBytes).value_or(""), '\n');
  return std::ranges::any_of(threads, [](const std::string& thread) {
    const std::string status = read_path(text("/proc/", thread, "/stat"), kMaxBytes).value_or("");
    return status.substr(status.rfind(')') + 1).starts_with(" D");
  });
}

}  // namespace bobbin::cgroups
