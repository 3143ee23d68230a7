// Has the helper start a worker, and waits for its report.
#pragma once

#include <map>

#include "executor/daemon/parts.h"
#include "executor/worker/task.h"

namespace bobbin::daemon {

// Workers run outside any container's limits, so an ordinary user may have only so many at once.
class WorkerQuota {
 public:
  static constexpr size_t kPerUser = 32;
  static constexpr size_t kInAll = 256;

  // Locks the task's file, which the worker holds open for as long as it lives.
  Result<> take(const std::string& user, const Fd& task_file);

 private:
  std::multimap<std::string, Fd> locks_;
};

// For a task with no output.
void run_worker(const Parts& parts, const std::string& user, const task::Task& work, const Done& done);

// For a task whose output and report go to a client: three descriptors, as in op::StartWorker after the task.
// Done when the worker has started. It then needs the daemon no more.
void start_worker(const Parts& parts, const std::string& user, const task::Task& work,
                  std::vector<Fd> descriptors, const Done& done, WorkerQuota* quota = nullptr);

}  // namespace bobbin::daemon
