#include "executor/daemon/runtime/workers.h"

#include <sys/file.h>

#include <filesystem>

#include "common/mount_table.h"
#include "executor/tasks/report.h"

namespace bobbin::daemon {
namespace {

// The path's last name is not followed, as in a delete.
std::string real_path(const std::string& path) {
  const auto [above, name] = split_path(path);
  std::error_code unknown;
  const auto real = std::filesystem::canonical(above, unknown);
  return unknown ? path : (real / name).string();
}

// The FUSE mounts that would be in the way of a task.
std::vector<std::string> mounts_in(const task::Task& work) {
  const auto* deletion = std::get_if<task::Delete>(&work.work);
  std::vector<std::string> found;
  if (deletion == nullptr) return found;
  for (const MountEntry& mount : read_mount_table().value_or(std::vector<MountEntry>())) {
    const auto holds_it = [&](const std::string& path) {
      return mount.path.find(split_path(path).name) != std::string::npos && mount.is_within(real_path(path));
    };
    if (mount.is_fuse() && std::ranges::any_of(deletion->paths, holds_it)) found.push_back(mount.path);
  }
  return found;
}

// If one stays, the delete fails, and names it.
void unmount_then(const Core& core, const std::string& user, std::vector<std::string> mounts,
                  const Action& then) {
  if (mounts.empty()) return then();
  const op::Unmount last{user, mounts.back()};
  mounts.pop_back();
  core.helper.perform(last, [=](const Result<>& unmounted) {
    if (!unmounted) log_line(unmounted.error().message);
    unmount_then(core, user, mounts, then);
  });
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

void start_worker(const Core& core, const std::string& user, const task::Task& work,
                  std::vector<Fd> descriptors, const Done& done, WorkerQuota* quota) {
  auto sealed = seal(work);
  if (sealed && quota != nullptr) {
    if (const auto taken = quota->take(user, *sealed); !taken) sealed = Failure(taken.error());
  }
  if (!sealed) return core.loop.post([done, error = sealed.error()] { done(Failure(error)); });
  descriptors.insert(descriptors.begin(), std::move(*sealed));
  const auto given = std::make_shared<std::vector<Fd>>(std::move(descriptors));
  unmount_then(core, user, mounts_in(work),
               [=] { core.helper.perform(op::StartWorker{user}, done, std::move(*given)); });
}

std::shared_ptr<Worker> Worker::start(const Core& core, Operation operation, Result<Fd> task_file,
                                      Heard heard, Duration patience) {
  std::shared_ptr<Worker> worker(new Worker(core.loop, std::move(heard), patience));
  auto descriptors = worker->open(std::move(task_file));
  const auto begin = [worker](const Result<>& started) {
    started ? worker->listen() : worker->hear(Failure(started.error()));
  };
  descriptors ? core.helper.perform(std::move(operation), begin, std::move(*descriptors))
              : core.loop.post([begin, error = descriptors.error()] { begin(Failure(error)); });
  return worker;
}

Result<std::vector<Fd>> Worker::listen_for(Loop& loop, Result<Fd> task_file, Heard heard) {
  const std::shared_ptr<Worker> worker(new Worker(loop, std::move(heard), {}));
  auto descriptors = worker->open(std::move(task_file));
  if (descriptors) worker->listen();
  return descriptors;
}

Result<std::vector<Fd>> Worker::open(Result<Fd> task_file) {
  FdPair ends = TRY(make_packet_pair());
  std::vector<Fd> descriptors;
  descriptors.push_back(TRY(std::move(task_file)));
  descriptors.push_back(TRY(open_path("/dev/null", O_WRONLY)));
  descriptors.push_back(TRY(open_path("/dev/null", O_WRONLY)));
  descriptors.push_back(std::move(ends.second));
  report_ = Watch(loop_, std::move(ends.first));
  return descriptors;
}

void Worker::listen() {
  const auto self = shared_from_this();
  report_.once(Watch::For::kRead, [self] { self->hear(task::receive_answer(self->report_.fd())); });
  if (patience_ == Duration::zero()) return;
  silence_ = Timer(loop_, patience_, [self] {
    self->hear(Failure(Error{"the worker does not answer: it was stopped, or is stuck on a mount", ETIME}));
  });
}

void Worker::hear(const Result<task::Answer>& answer) {
  if (answer && std::holds_alternative<task::Transfer>(*answer)) {
    listen();
    return heard_(answer);
  }
  report_ = {};
  silence_ = {};
  std::exchange(heard_, {})(answer);
}

void Worker::cancel() const {
  if (report_) shutdown(report_.fd().get(), SHUT_WR);
}

Result<bool> outcome_of_item(const Result<task::Answer>& answer, size_t index) {
  if (!answer) return Failure(answer.error());
  const auto* outcomes = std::get_if<std::vector<task::Outcome>>(&*answer);
  if (outcomes == nullptr || index >= outcomes->size()) return fail("the worker's answer makes no sense");
  const task::Outcome& outcome = (*outcomes)[index];
  return outcome.error ? Result<bool>(Failure(*outcome.error)) : outcome.yes;
}

void run_worker(const Core& core, const std::string& user, const task::Task& work, const Done& done) {
  unmount_then(core, user, mounts_in(work), [=] {
    Worker::start(core, op::StartWorker{user}, seal(work), [done](const Result<task::Answer>& answer) {
      done(answer.map([](const task::Answer& /*none*/) {}));
    });
  });
}

}  // namespace bobbin::daemon
