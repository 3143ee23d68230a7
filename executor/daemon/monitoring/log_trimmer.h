// Keeps detached jobs' logs within log.max.size. A job writes straight to its files, so their starts are cut
// away afterwards, by a worker. A NodeManager's logs are its own.
#pragma once

#include <set>

#include "executor/daemon/runtime/parts.h"

namespace bobbin::daemon {

class LogTrimmer {
 public:
  explicit LogTrimmer(Parts parts) : parts_(parts) {}
  void start();

 private:
  void look();
  void trim(const ContainerPtr& container);

  Parts parts_;
  int64_t looked_ms_ = 0;
  std::set<ContainerPtr> trimming_;
  Timer next_;
};

}  // namespace bobbin::daemon
