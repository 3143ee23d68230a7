#include "executor/daemon/runtime/jobs.h"

#include <sys/file.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "cgroups/parent.h"
#include "common/clock.h"
#include "common/paths.h"
#include "executor/api/sealed.h"
#include "executor/daemon/runtime/service_socket.h"
#include "executor/files/tree.h"
#include "executor/job/leftovers.h"

namespace bobbin::daemon {
namespace {

// Empty, so that a full disk has room for it.
std::string refusal_mark(uint64_t attempt) { return text(attempt, ".refused"); }

bool may_pass(const Error& error) {
  return error.cause == Cause::kConfiguration ||
         contains(std::array{ENOSPC, EDQUOT, EMFILE, ENFILE, EAGAIN, ENOMEM, EROFS, EIO}, error.number);
}

Result<std::vector<Fd>> launch_descriptors(const Container& container, Fd status_file) {
  auto attached = [&](size_t index) {
    return container.spec.attach && !container.attachments.empty()
               ? container.attachments.at(index).duplicate()
               : open_path("/dev/null", O_RDWR);
  };
  std::vector<Fd> descriptors;
  descriptors.push_back(std::move(status_file));
  descriptors.push_back(TRY(attached(api::kLifeline)));
  if (container.record.is_restoring()) return descriptors;
  descriptors.push_back(TRY(seal(runtime_of(container).plan(container))));
  for (const size_t stream : {api::kStdin, api::kStdout, api::kStderr})
    descriptors.push_back(TRY(attached(stream)));
  for (size_t file = api::kFirstFile; file < container.attachments.size(); ++file)
    descriptors.push_back(TRY(attached(file)));
  if (container.is_service()) descriptors.push_back(TRY(listen_for_service(container)));
  return descriptors;
}

}  // namespace

Result<> Jobs::open(const Registry& registry) {
  directory_ = TRY(make_beneath(TRY(open_path(paths::daemon_directory(), kDirectory)), "status", 0700));
  std::set<std::string> known;
  for (const auto& [id, container] : registry.all())
    known.insert({text(container->record.attempt.number), refusal_mark(container->record.attempt.number)});
  for (const DirectoryEntry& entry : TRY(read_directory(directory_))) {
    if (!known.contains(entry.name) && !registry.may_lack_containers())
      unlinkat(directory_.get(), entry.name.c_str(), 0);
  }
  notices_ = Watch(loop_, TRY(own(inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                                  "watch the status files (see fs.inotify.max_user_instances)")));
  const std::string path = paths::daemon_directory() + "/status";
  TRY(check(inotify_add_watch(notices_.fd().get(), path.c_str(), IN_MODIFY | IN_CLOSE_WRITE), "watch ",
            path));
  hear_notices();
  // The kernel sends the notice of a close just before it drops the lock. A file closed just before the watch
  // was set can therefore still look locked.
  second_look_ = Timer(loop_, std::chrono::seconds(2), [this] { inspect_all(); });
  return {};
}

void Jobs::start(const ContainerPtr& container) {
  const uint64_t number = container->record.attempt.number;
  attempts_[number].container = container;
  if (auto asked = launch(container); !asked) {
    loop_.post([this, number, asked] {
      if (const auto found = attempts_.find(number); found != attempts_.end()) found->second.closed = true;
      hear_answer(number, asked);
    });
  }
}

Result<> Jobs::launch(const ContainerPtr& container) {
  // If the whole parent is frozen, so is the helper, which could then not even refuse.
  TRY(cgroups::refuse_if_frozen(layout_.front(),
                                cgroups::monitors_path(container->record.attempt.cgroup_parent)));
  const uint64_t number = container->record.attempt.number;
  auto descriptors = TRY(launch_descriptors(
      *container,
      TRY(context(create_status_file(number), "make a status file in ", paths::daemon_directory()))));
  helper_.perform(
      runtime_of(*container).launch(*container),
      [this, number](const Result<>& answer) { hear_answer(number, answer); }, std::move(descriptors));
  return {};
}

// Writing the header claims the file's disk block, so that a disk that fills later cannot lose the exit
// status.
Result<Fd> Jobs::create_status_file(uint64_t number) const {
  Fd file = TRY(open_beneath(directory_, text(number), O_WRONLY | O_CREAT | O_EXCL | O_APPEND, 0600));
  TRY(check(flock(file.get(), LOCK_EX | LOCK_NB), "lock"));
  TRY(write_all(file.get(), kStatusFileHeader));
  return file;
}

void Jobs::recover(const ContainerPtr& container) {
  const uint64_t number = container->record.attempt.number;
  Watched& attempt = attempts_[number];
  attempt.container = container;
  attempt.answered = true;
  attempt.started = container->record.has_started();
  if (open_beneath(directory_, refusal_mark(number), O_RDONLY))
    attempt.refusal = Error{"its launch was refused, and the disk had no room for the reason"};
  loop_.post([this, number] { inspect(number, true); });
}

void Jobs::hear_answer(uint64_t number, const Result<>& answer) {
  const auto found = attempts_.find(number);
  if (found == attempts_.end()) return;
  found->second.answered = true;
  if (!answer && answer.error().cause != Cause::kInterrupted) found->second.refusal = answer.error();
  if (found->second.closed) inspect(number, false);
}

void Jobs::hear_notices() {
  alignas(inotify_event) std::array<char, 16 << 10> buffer;
  const ssize_t size = read(notices_.fd().get(), buffer.data(), buffer.size());
  for (ssize_t at = 0; at < size;) {
    const auto* notice = reinterpret_cast<const inotify_event*>(buffer.data() + at);
    at += static_cast<ssize_t>(sizeof(inotify_event) + notice->len);
    if ((notice->mask & IN_Q_OVERFLOW) != 0) inspect_all();
    const auto found = attempts_.find(notice->len > 0 ? parse_number<uint64_t>(notice->name).value_or(0) : 0);
    if (found == attempts_.end()) continue;
    if ((notice->mask & IN_CLOSE_WRITE) != 0) found->second.closed = true;
    inspect(found->first, false);
  }
  notices_.once(Watch::For::kRead, [this] { hear_notices(); });
}

void Jobs::inspect_all() {
  for (const auto& [number, attempt] : attempts_) loop_.post([this, each = number] { inspect(each, true); });
}

// The lock is tested before the file is read, so that a line written in between is not missed.
void Jobs::inspect(uint64_t number, bool test_lock) {
  const auto found = attempts_.find(number);
  if (found == attempts_.end()) return;
  Watched& attempt = found->second;
  const auto opened = open_beneath(directory_, text(number), O_RDONLY);
  if (failed_with(opened, ENOENT) || (opened && test_lock && flock(opened->get(), LOCK_SH | LOCK_NB) == 0))
    attempt.closed = true;
  const auto content = opened.and_then([](const Fd& file) { return read_all(file, kMaxStatusFileBytes); });
  if (!content && !failed_with(content, ENOENT)) {
    log_about(attempt.container->id, "status file: " + content.error().message);
    return run_after(loop_, std::chrono::seconds(1), [this, number] { inspect(number, true); });
  }
  const StatusFile file = StatusFile::parse(content.value_or(""));
  // A restored job that is not known to run is ended, since its origin can still go on.
  const bool may_have_started =
      attempt.closed && !file.failure_status && !attempt.container->record.is_restoring();
  if (file.launched && (file.started || may_have_started) && !std::exchange(attempt.started, true)) {
    news_.hear_started(attempt.container,
                       {file.launched->pid, file.launched->uid, file.launched->monitor_pid, file.cgroups});
  }
  if (file.exit_status) return end(number, {false, *file.exit_status, file.failure, {}, file.exit_time_ms});
  if (file.left_processes && !std::exchange(attempt.sweeping, true)) sweep(number);
  if (attempt.closed && attempt.answered) conclude_unrecorded(number, file);
}

// Whoever has told the job to end has sent its TERM already, and decides when the KILL comes.
void Jobs::sweep(uint64_t number) {
  const ContainerPtr container = attempts_.at(number).container;
  if (container->told_to_end || container->state() == State::kKilling ||
      container->state() == State::kReinitializing)
    return;
  const Done ignore = [](const Result<>& /*the monitor kills them in the end*/) {};
  if (container->is_service()) return kill(*container, ignore);
  helper_.perform(op::Signal{container->id, op::Signal::kEveryProcess, SIGTERM}, ignore);
  run_after(loop_, kLeftoversGrace, [=, this] {
    if (attempts_.contains(number)) kill(*container, ignore);
  });
}

// The status file is final, and has no exit status in it.
void Jobs::conclude_unrecorded(uint64_t number, const StatusFile& file) {
  Watched& attempt = attempts_.at(number);
  if (file.failure_status) return end(number, {false, *file.failure_status, file.failure});
  const Runtime& runtime = runtime_of(*attempt.container);
  if (const auto own = attempt.refusal ? runtime.explain_refusal(*attempt.refusal) : std::nullopt)
    return end(number, *own);
  if (attempt.refusal)
    return end(number, {false, kStatusBobbinFailed, attempt.refusal->message, attempt.refusal->cause, 0,
                        may_pass(*attempt.refusal)});
  if (!attempt.started) return end(number, {true});
  if (attempt.orphaned) return;
  attempt.orphaned = std::make_unique<CgroupWatch>(
      loop_, cgroups_of(*attempt.container), CgroupWatch::Until::kEmpty,
      [this, number, &runtime](const Result<>& /*empty*/) {
        runtime.find_lost_status(loop_, helper_, attempts_.at(number).container->id,
                                 [this, number](std::optional<int> status) { end_unseen(number, status); });
      });
}

void Jobs::end_unseen(uint64_t number, std::optional<int> status) {
  if (status) return end(number, {false, *status});
  end(number, {false, kStatusLost,
               "the exit status is lost: the container's monitor was killed, or the node restarted"});
}

void Jobs::end(uint64_t number, Ending ending) {
  const ContainerPtr container = attempts_.at(number).container;
  attempts_.erase(number);
  if (ending.time_ms == 0) ending.time_ms = now_ms();
  news_.hear_ended(container, ending);
}

Usage Jobs::usage_of(const Container& container) const {
  Usage usage = cgroups_of(container).map(cgroups::read_usage).value_or(Usage{});
  const Usage& earlier = container.record.moves->earlier;
  usage.cpu_seconds += earlier.cpu_seconds;
  usage.memory_peak_bytes = std::max(usage.memory_peak_bytes, earlier.memory_peak_bytes);
  return usage;
}

void Jobs::signal(const Container& container, int number, Done done) {
  helper_.perform(runtime_of(container).signal(container, number), std::move(done));
}

void Jobs::set_frozen(const Container& container, bool frozen, Done done) {
  // A promotion may reach the kernel before the thaw that it causes, and must not be undone by it.
  const auto& update = container.update;
  const auto type = update && update->admitted ? update->execution_type : container.spec.execution_type;
  // A job that is being killed needs the CPU for its TERM handler.
  const bool ending = container.state() == State::kKilling || container.state() == State::kReinitializing;
  const auto priority = ending ? ExecutionType::kGuaranteed : type;
  helper_.perform(frozen ? Operation(op::Freeze{container.id}) : Operation(op::Thaw{container.id, priority}),
                  std::move(done));
}

void Jobs::kill(const Container& container, Done done) {
  helper_.perform(op::Kill{container.id}, std::move(done));
}

void Jobs::release(const Container& container, Done done) {
  helper_.perform(runtime_of(container).release(container), std::move(done));
}

void Jobs::mark_refused(uint64_t attempt) {
  (void)open_beneath(directory_, refusal_mark(attempt), O_WRONLY | O_CREAT, 0600);
}

void Jobs::forget(uint64_t attempt) {
  for (const std::string& name : {text(attempt), refusal_mark(attempt)})
    unlinkat(directory_.get(), name.c_str(), 0);
}

}  // namespace bobbin::daemon
