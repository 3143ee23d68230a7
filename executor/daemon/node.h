// The daemon's managers, wired together.
#pragma once

#include "executor/daemon/removal.h"

namespace bobbin::daemon {

struct Node {
  explicit Node(Parts shared)
      : parts(shared), lifecycle(shared), control(shared, lifecycle), removal(shared, control) {
    lifecycle.on_startable([this](const ContainerPtr& container) { start_if_possible(container); });
  }

  void recover() {
    for (const auto& [id, container] : parts.registry.all()) {
      lifecycle.recover(container);
      control.recover(container);
      removal.recover(container);
      parts.loop.post([this, each = container] { start_if_possible(each); });
    }
  }

  void start_if_possible(const ContainerPtr& container) {
    if (container->state() == State::kQueued && Lifecycle::can_start(*container)) lifecycle.start(container);
  }

  Parts parts;
  Lifecycle lifecycle;
  Control control;
  Removal removal;
};

}  // namespace bobbin::daemon
