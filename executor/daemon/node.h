// The daemon's managers, wired together.
#pragma once

#include "executor/daemon/removal.h"
#include "executor/daemon/updater.h"
#include "executor/daemon/workers.h"

namespace bobbin::daemon {

struct Node {
  explicit Node(Parts shared) : parts(shared) {}

  void recover() {
    for (const auto& [id, container] : parts.registry.all()) {
      lifecycle.recover(container);
      control.recover(container);
      removal.recover(container);
      scheduler.recover(container);
    }
  }

  Parts parts;
  Lifecycle lifecycle{parts};
  Control control{parts, lifecycle};
  Removal removal{parts, control};
  Scheduler scheduler{parts, lifecycle, control};
  Updater updater{parts, scheduler};
  WorkerQuota users_workers;
};

}  // namespace bobbin::daemon
