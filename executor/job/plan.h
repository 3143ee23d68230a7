// What the init does to start a job. The daemon writes it into a sealed memfd, and it is read only after
// privilege has been dropped.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/fd.h"
#include "executor/job/link.h"

namespace bobbin {

// Room for the kernel's own limit on arguments and environment, which is 6 MiB at most.
constexpr size_t kMaxPlanBytes = 8 << 20;

// A directory to make, or a file to copy in, as the job's user.
struct PlannedPath {
  std::string path;
  uint32_t mode = 0;
  int32_t failure_status = 0;  // the container's exit status if this fails; 0 to carry on
  BOBBIN_FIELDS(path, mode, failure_status)
};

// Where the job's threads and memory go, as the kernel's bit masks. Any process may set its own.
struct Affinity {
  std::vector<uint64_t> cpus;
  int32_t numa_mode = 0;
  std::vector<uint64_t> numa_nodes;
  BOBBIN_FIELDS(cpus, numa_mode, numa_nodes)
};

// Whether the init stays beside the job, or becomes it.
enum class Stay : uint8_t { kAsFirstProcess, kToReportTheExit, kNever, kForAnExec };
constexpr auto names_of(Stay /*tag*/) {
  return std::array{"as_first_process", "to_report_the_exit", "never", "for_an_exec"};
}

struct JobPlan {
  static constexpr uint32_t kVersion = 1;
  std::vector<std::string> command;
  std::vector<std::string> environment;
  bool login_environment =
      false;  // add the init's own where `environment` lacks it: the login's, or an image's
  std::vector<PlannedPath> directories;
  std::vector<PlannedPath> files;  // each from one of the descriptors that follow the fixed ones
  std::string work_dir;
  std::string log_dir;  // if set, output goes to `stdout` and `stderr` there
  Affinity affinity;
  std::vector<Link> links;
  std::string links_dir;
  Stay stay = Stay::kAsFirstProcess;
  uint32_t linger_ms = 0;  // from a TERM, for which the job's process group may outlast its leader
  bool ignores_sigpipe = false;
  std::vector<uint64_t> filter;  // the instructions of a further seccomp filter, which can only take away
  BOBBIN_FIELDS(command, environment, login_environment, directories, files, work_dir, log_dir, affinity,
                links, links_dir, stay, linger_ms, ignores_sigpipe, filter)
};

}  // namespace bobbin
