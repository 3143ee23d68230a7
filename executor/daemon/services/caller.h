// Which container a caller is in, by its cgroup.
#pragma once

#include "executor/daemon/runtime/core.h"

namespace bobbin::daemon {

// Looks only among the live containers that `is_candidate` accepts.
ContainerPtr container_holding(const Core& core, pid_t pid,
                               const std::function<bool(const Container&)>& is_candidate);

}  // namespace bobbin::daemon
