// The steps of a job's plan that come before its command.
#pragma once

#include "common/result.h"
#include "executor/job/plan.h"

namespace bobbin::init {

// This can be repeated, so it need not wait for the monitor. It leaves the umask at 0, for prepare.
Result<> make_directories(const JobPlan& plan, int& status);

// On failure, `status` is what the container should end with.
Result<> prepare(const JobPlan& plan, int first_file, int& status);

}  // namespace bobbin::init
