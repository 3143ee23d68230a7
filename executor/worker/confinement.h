#pragma once

#include "executor/tasks/worker.h"

namespace bobbin::task {

// Leaves this process only what the task needs.
Result<> confine_for(const Task& task);

}  // namespace bobbin::task
