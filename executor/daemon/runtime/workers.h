// Has the helper start a worker, and waits for its report.
#pragma once

#include <map>

#include "executor/api/sealed.h"
#include "executor/daemon/runtime/core.h"
#include "executor/tasks/worker.h"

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

// A worker or a localizer that reports to the daemon. It lasts until its last answer.
class Worker : public std::enable_shared_from_this<Worker> {
 public:
  using Heard = std::function<void(const Result<task::Answer>&)>;

  // `heard` is called from the loop: for each Transfer, and then once more. A worker that is silent for
  // longer than a `patience` above zero is given up, with ETIME.
  static std::shared_ptr<Worker> start(const Core& core, Operation operation, Result<Fd> task_file,
                                       Heard heard, Duration patience = {});
  // For an operation that answers only when its worker has finished: the descriptors to send with it.
  static Result<std::vector<Fd>> listen_for(Loop& loop, Result<Fd> task_file, Heard heard);
  // Asks it to stop, and to say that it has.
  void cancel() const;

 private:
  Worker(Loop& loop, Heard heard, Duration patience)
      : loop_(loop), heard_(std::move(heard)), patience_(patience) {}
  Result<std::vector<Fd>> open(Result<Fd> task_file);
  void listen();
  void hear(const Result<task::Answer>& answer);

  Loop& loop_;
  Heard heard_;
  Duration patience_;
  Watch report_;
  Timer silence_;
};

// Of an AddLinks or a Look.
Result<bool> outcome_of_item(const Result<task::Answer>& answer, size_t index);

// For a task with no output.
void run_worker(const Core& core, const std::string& user, const task::Task& work, const Done& done);

// For a task whose output and report go to a client: three descriptors, as in op::StartWorker after the task.
// Done when the worker has started. It then needs the daemon no more.
void start_worker(const Core& core, const std::string& user, const task::Task& work,
                  std::vector<Fd> descriptors, const Done& done, WorkerQuota* quota = nullptr);

}  // namespace bobbin::daemon
