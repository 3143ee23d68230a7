#include "executor/daemon/workers.h"

#include <sys/file.h>

#include "executor/api/sealed.h"
#include "executor/worker/report.h"

namespace bobbin::daemon {
namespace {

Result<std::vector<Fd>> silent_descriptors(Fd& report) {
  FdPair ends = TRY(make_packet_pair());
  std::vector<Fd> descriptors;
  descriptors.push_back(TRY(open_path("/dev/null", O_WRONLY)));
  descriptors.push_back(TRY(open_path("/dev/null", O_WRONLY)));
  descriptors.push_back(std::move(ends.second));
  report = std::move(ends.first);
  return descriptors;
}

}  // namespace

Result<> WorkerQuota::take(const std::string& user, const Fd& task_file) {
  std::erase_if(locks_, [](const auto& each) { return flock(each.second.get(), LOCK_EX | LOCK_NB) == 0; });
  if (locks_.count(user) >= kPerUser || locks_.size() >= kInAll)
    return fail(Cause::kDenied, "too many logs are being read: the limit is ", kPerUser, " for a user, and ",
                kInAll, " for all users");
  TRY(check(flock(task_file.get(), LOCK_EX), "lock the task"));
  locks_.emplace(user, TRY(own(open(text("/proc/self/fd/", task_file.get()).c_str(), O_RDONLY | O_CLOEXEC),
                               "open the task")));
  return {};
}

void start_worker(const Parts& parts, const std::string& user, const task::Task& work,
                  std::vector<Fd> descriptors, const Done& done, WorkerQuota* quota) {
  auto sealed = seal(work);
  if (sealed && quota != nullptr) {
    if (const auto taken = quota->take(user, *sealed); !taken) sealed = Failure(taken.error());
  }
  if (!sealed) return parts.loop.post([done, error = sealed.error()] { done(Failure(error)); });
  descriptors.insert(descriptors.begin(), std::move(*sealed));
  parts.helper.perform(op::StartWorker{user}, done, std::move(descriptors));
}

void run_worker(const Parts& parts, const std::string& user, const task::Task& work, const Done& done) {
  Fd socket;
  auto descriptors = silent_descriptors(socket);
  if (!descriptors) return parts.loop.post([done, error = descriptors.error()] { done(Failure(error)); });
  const auto report = std::make_shared<Watch>(parts.loop, std::move(socket));
  start_worker(parts, user, work, std::move(*descriptors), [report, done](const Result<>& started) {
    if (!started) return done(started);
    report->once(Watch::For::kRead, [report, done] { done(task::receive_report(report->fd())); });
  });
}

}  // namespace bobbin::daemon
