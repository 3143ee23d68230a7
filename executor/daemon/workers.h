// Has the helper start a worker, and waits for its report.
#pragma once

#include "executor/daemon/parts.h"
#include "executor/worker/task.h"

namespace bobbin::daemon {

// For a task with no output.
void run_worker(const Parts& parts, const std::string& user, const task::Task& work, const Done& done);

// For a task whose output and report go to a client: three descriptors, as in op::StartWorker after the task.
// Done when the worker has started. It then needs the daemon no more.
void start_worker(const Parts& parts, const std::string& user, const task::Task& work,
                  std::vector<Fd> descriptors, const Done& done);

}  // namespace bobbin::daemon
