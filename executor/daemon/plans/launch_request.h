// Turns a container's spec into what the helper and the init are told. It makes no system call.
#pragma once

#include "executor/daemon/state/container.h"

namespace bobbin::daemon {

op::Launch launch_request(const Container& container);
JobPlan job_plan(const Container& container);
// An image has a PATH of its own, and any other job gets the usual one.
JobPlan native_plan(const Container& container);
// Of one more command, in the job's directory and with its environment.
JobPlan exec_plan(const JobPlan& job, std::vector<std::string> command,
                  const std::vector<std::string>& environment);

Limits to_limits(const api::Limits& limits);

}  // namespace bobbin::daemon
