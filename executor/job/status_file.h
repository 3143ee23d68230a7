// The status file: what a monitor has seen of one start of a container, a line for each step.
//
//   bobbin-status 1               from the daemon, which makes and locks the file before it asks for a launch
//   cgroups DIRECTORY...          those that Docker has made, for a container of its
//   launched PID UID MONITOR_PID  the job may have run; without this line it has not
//   started                       the command was executed...
//   failed STATUS MESSAGE         ...or could not be
//   left                          the job has ended, and processes of its are still there
//   exited STATUS TIME_MS         the cgroup is empty
//
// The locked descriptor travels with the request to the monitor. So the lock is held for exactly as long as
// anyone can still add a line, whichever process is killed, and whenever.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/result.h"

namespace bobbin {

constexpr std::string_view kStatusFileHeader = "bobbin-status 1\n";
constexpr size_t kMaxStatusFileBytes = 16 << 10;

struct StatusFile {
  struct Launched {
    int32_t pid = 0;
    uint32_t uid = 0;
    int32_t monitor_pid = 0;
  };
  std::optional<Launched> launched;
  std::vector<std::string> cgroups;
  bool started = false;
  bool left_processes = false;
  std::optional<int32_t> failure_status;
  std::string failure;
  std::optional<int32_t> exit_status;
  int64_t exit_time_ms = 0;

  // A line that is cut short, or not understood, counts as not written.
  static StatusFile parse(std::string_view content);
};

}  // namespace bobbin
