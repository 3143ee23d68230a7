// Starts the processes of one launch, several at a time.
#pragma once

#include <functional>

#include "common/result.h"
#include "executor/api/service.h"

namespace bobbin::service {

struct Variables {
  std::vector<std::string> shared;  // NAME=VALUE; of two with one name, the later wins
  std::function<std::vector<std::string>(uint32_t)>
      own;  // by the child's place in the launch, from any thread
};

struct Spawned {
  std::vector<pid_t> pids;  // 0 for one that was not started. Each leads a process group
  uint8_t failure_status = 0;
  std::string failure;
};

// A file that a child opens for writing, as the descriptor with this number.
struct Output {
  int number = 0;
  std::string path;
};
using Outputs = std::vector<std::vector<Output>>;  // by the child's place in the launch

Spawned spawn_children(const api::LaunchChildContainer& launch, const Variables& variables,
                       const Outputs& outputs);

}  // namespace bobbin::service
