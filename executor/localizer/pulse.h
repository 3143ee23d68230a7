// Tells the daemon how far a fetch has come, and notices when it is no longer wanted.
#pragma once

#include <chrono>

#include "executor/tasks/worker.h"

namespace bobbin::localizer {

class Pulse {
 public:
  explicit Pulse(const Fd& daemon) : daemon_(daemon) {}

  // Cheap enough to call for every block. Fails once the daemon has hung up.
  Result<> beat();
  Result<> sleep(std::chrono::milliseconds duration);

  task::Transfer transfer;

 private:
  Result<> listen(int timeout_ms) const;

  const Fd& daemon_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace bobbin::localizer
