// Keeps detached jobs' logs within log.max.size. A job writes straight to its files, so their starts are cut
// away afterwards, by a worker. A NodeManager's logs are its own.
#pragma once

#include <set>

#include "executor/daemon/runtime/core.h"

namespace bobbin::daemon {

class LogTrimmer {
 public:
  explicit LogTrimmer(Core core) : core_(core) {}
  void start();
  // For each state that a container enters.
  void follow(const ContainerPtr& container);

 private:
  void look();
  void trim(const ContainerPtr& container);

  Core core_;
  std::set<ContainerPtr> writers_;  // those that may have written since the last look
  std::set<ContainerPtr> trimming_;
  Timer next_;
};

}  // namespace bobbin::daemon
