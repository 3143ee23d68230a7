// What the helper and the init are told of a Docker container. It makes no system call.
#pragma once

#include "executor/daemon/state/container.h"

namespace bobbin::daemon {

op::LaunchDocker docker_request(const Container& container);
JobPlan docker_plan(const Container& container);

}  // namespace bobbin::daemon
