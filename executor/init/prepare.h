// The steps of a job's plan that come before its command.
#pragma once

#include "common/result.h"
#include "executor/job/plan.h"

namespace bobbin::init {

// On failure, `status` is what the container should end with.
Result<> prepare(const JobPlan& plan, int first_file, int& status);

}  // namespace bobbin::init
