#include "executor/daemon/state/container.h"

namespace bobbin::daemon {

void wait_on(const ContainerPtr& container, std::function<bool()> waiter) {
  if (!waiter()) container->waiters.push_back(std::move(waiter));
}

// A waiter may change the container, or add another waiter. Those that were out of the list meanwhile are
// asked again.
void wake_waiters(const ContainerPtr& container) {
  for (uint64_t seen = container->effort.changes - 1; seen != container->effort.changes;) {
    seen = container->effort.changes;
    for (auto& waiter : std::exchange(container->waiters, {})) wait_on(container, std::move(waiter));
  }
}

}  // namespace bobbin::daemon
