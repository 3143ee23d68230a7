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

 private:
  void look();
  void trim(const ContainerPtr& container);

  Core core_;
  int64_t looked_ms_ = 0;
  std::set<ContainerPtr> trimming_;
  Timer next_;
};

}  // namespace bobbin::daemon
