// From a new container to RUNNING, and from anything to COMPLETE.
#include "executor/daemon/life/rules.h"
#include "executor/daemon/plans/versions.h"
#include "executor/daemon/state/timeline.h"
#include "executor/job/leftovers.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

constexpr int kMaxPreparations = 3;
constexpr Milliseconds kReleasePatience{2000};  // then waiters are told, and the tries go on
constexpr Milliseconds kLongestReleaseRetry{30'000};

std::string out_of_memory(const Usage& usage, std::optional<uint64_t> limit) {
  return text("out of memory: the kernel killed ", usage.oom_kills,
              usage.oom_kills == 1 ? " process" : " processes", " (limit ",
              limit ? format_size(*limit) : "none", ", peak ", format_size(usage.memory_peak_bytes), ")");
}

}  // namespace

// One that need not wait takes a single write. If a power cut loses that, there is nothing to run again.
void Rules::on(const event::Accept& accept) {
  if (accept.starts) {
    record_.state = State::kStarting;
    number_attempt();
    emit(effect::Launch{});
  }
  note_arrival(record_, container_.spec.nodemanager.has_value(), facts_.now_ms);
  next_.entered_state = true;
  keep(Keep::kOrRefuse);
}

// Where the kernel disagrees with a settled state, the stored state is the one that was promised.
void Rules::on(const event::Recover& recover) {
  if (record_.is_restarting(Restart::kSwapping)) return;
  record_.has_no_process() ? release() : emit(effect::Reattach{});
  if (is(State::kPaused) && recover.frozen == false) return go(Trigger::kPause);
  if (is(State::kRunning) && !record_.pause.by && recover.frozen == true) go(Trigger::kResume);
}

void Rules::on(const event::Localize& /*localize*/) {
  if (!is(State::kLocalizing)) go(Trigger::kLocalize);
}

void Rules::on(const event::Localized& /*localized*/) {
  go(container_.terms.needs_image ? Trigger::kPrepare : Trigger::kLocalized);
  next_.can_be_admitted = is(State::kQueued);
}

void Rules::on(const event::Prepared& prepared) {
  record_.image.edit() = prepared.image;
  effort_.waiting_for.reset();
  go(Trigger::kPrepared);
  next_.can_be_admitted = true;
}

void Rules::on(const event::Hold& hold) {
  ++effort_.holds;
  effort_.is_offered = effort_.is_offered || hold.is_offered;
  effort_.waits_for_room = true;
  effort_.waiting_for = hold.awaited;
  note_wait(record_, hold.awaited, facts_.now_ms);
  emit(effect::After{hold.time, event::HoldIsOver{}});
  keep(Keep::kInMemory);
}

void Rules::on(const event::HoldIsOver& /*over*/) {
  if (--effort_.holds == 0) effort_.is_offered = false;
  next_.can_be_admitted = is(State::kQueued);
}

// It stays in the queue while an earlier attempt is being cleared away, or its client has yet to bring its
// streams again.
void Rules::on(const event::Start& /*start*/) {
  if (!is(State::kQueued)) return refuse();
  if (!record_.attempt.released || effort_.holds > 0 || container_.lacks_attachments()) return;
  if (record_.is_receiving() && record_.move_step() == Step::kWaiting) return go(Trigger::kRelocate);
  go(Trigger::kStart);
  launch(Keep::kOrWait);
}

void Rules::on(const event::NotStored& failure) {
  if (is(State::kQueued)) return hold_back(failure.why);
  effort_.waiting_for = "the node to be mended: " + failure.why;
  emit(effect::SetAlarm{kMendingTime});
}

// A job that was accepted into the queue is not lost to a fault that is not its own.
void Rules::hold_back(const std::string& fault) {
  on(event::Hold{"the node to be mended: " + fault, kMendingTime});
}

void Rules::number_attempt() {
  Attempt& attempt = record_.attempt;
  attempt.number = facts_.next_attempt;
  attempt.boot_id = facts_.boot_id;
  attempt.cgroup_parent = facts_.cgroup_parent;
  attempt.linger_ms =
      (container_.spec.nodemanager ? Milliseconds(kLongestNodeManagerGrace) : facts_.kill_grace).count();
  attempt.released = false;
}

// Nothing is launched that the next daemon would not know of. After a power cut it must not be found in the
// queue again, unless it is attached and has no checkpoint, and so does not outlive its client.
void Rules::launch(Keep keep) {
  const uint64_t earlier = record_.attempt.number;
  number_attempt();
  this->keep(keep);
  if (!container_.spec.attach || record_.moves->checkpoint) emit(effect::Sync{});
  if (earlier != 0) emit(effect::Forget{earlier});  // kept until now, if the disk was full when it ended
  emit(effect::Launch{});
}

// A service is STARTING until it says that it is ready.
void Rules::on(const event::Began& began) {
  record_.uid = began.job.uid;
  record_.attempt.pid = began.job.pid;
  record_.attempt.monitor_pid = began.job.monitor_pid;
  record_.attempt.engine_cgroups = began.job.engine_cgroups;
  record_.attempt.started_ms = facts_.now_ms;
  if (!record_.is_restoring()) ++record_.starts;
  keep(Keep::kIfPossible);
  if (!container_.is_service() && next_state(record_.state, Trigger::kStarted)) go(Trigger::kStarted);
}

void Rules::on(const event::Ready& /*ready*/) { go(Trigger::kStarted); }

void Rules::on(const event::Ended& ended) {
  const Ending& ending = ended.ending;
  if (ending.image_is_gone && is(State::kStarting) && ++effort_.interruptions < kMaxPreparations)
    return go_back(Trigger::kPrepare);
  // Only a container that has been through the queue has a uid before it starts.
  const bool held_back = ending.may_pass && record_.uid && !record_.is_restoring() && is(State::kStarting);
  if (held_back) hold_back(ending.diagnostic);
  if (ended.usage) note_usage(ended);
  if (restart_after(ending) || end_for_a_move(ending)) return;
  ending.interrupted || held_back ? try_again(held_back) : complete(ending);
}

void Rules::note_usage(const event::Ended& ended) {
  const Usage usage = ended.usage.value_or(Usage{});
  record_.exit.usage = {.cpu_seconds = usage.cpu_seconds,
                        .memory_peak_bytes = usage.memory_peak_bytes,
                        .oom_kills = usage.oom_kills};
  if (is(State::kPaused) && record_.scheduling->was_damaged(usage)) {
    record_.stop.status = kStatusPreempted;
    record_.diagnose(text("preempted: ", kKilledWhilePaused));
  }
  if (usage.oom_kills > 0) record_.diagnose(out_of_memory(usage, ended.memory_limit));
}

// The job has not run. After a power cut, though, a status file that says nothing proves nothing.
void Rules::try_again(bool held_back) {
  if (record_.attempt.boot_id != facts_.boot_id)
    return complete({false, kStatusLost, "the exit status is lost: the node restarted"});
  if (is(State::kKilling)) return complete({false, kStatusKilled, "killed before it started"});
  if (held_back || ++effort_.interruptions < kMaxInterruptions) return go_back(Trigger::kInterrupted);
  complete({false, kStatusBobbinFailed,
            text("the launch was interrupted ", kMaxInterruptions,
                 " times: its processes keep dying before the job starts")});
}

void Rules::go_back(Trigger trigger) {
  if (record_.pause.by == api::PausedBy::kScheduler) record_.pause.by.reset();
  go(trigger);
  release();
}

void Rules::on(const event::Fail& failure) { complete({false, failure.status, failure.diagnostic}); }

void Rules::complete(const Ending& ending) {
  record_.exit.status = record_.stop.status.value_or(ending.exit_status);
  record_.exit.time_ms = ending.time_ms != 0 ? ending.time_ms : facts_.now_ms;
  record_.attempt.started_ms = std::min(record_.attempt.started_ms, record_.exit.time_ms);
  // After a start, the directories are this container's after all.
  record_.exit.refusal = record_.starts == 0 ? ending.refusal : std::nullopt;
  if (record_.resources) fail_pending(record_.resources.edit(), "the container ended first");
  record_.pause.by.reset();
  if (!ending.diagnostic.empty()) record_.diagnose(ending.diagnostic);
  if (!facts_.results.empty()) {
    record_.exit.left_results = true;
    record_.diagnose(text("its files are kept in ", join(facts_.results, " and "), ": `bobbin rm ",
                          container_.id, "` deletes them"));
  }
  effort_.waiting_for.reset();
  effort_.trouble.reset();
  go(Trigger::kEnded);
  if (record_.starts == 0) emit(effect::MarkRefused{});
  release();
}

void Rules::release() {
  if (!record_.attempt.released && !std::exchange(effort_.releasing, true)) emit(effect::Release{});
}

// A cgroup stays busy for a moment after its last process has been killed.
void Rules::on(const event::Released& released) {
  if (!released.outcome) {
    const Milliseconds delay = std::clamp(2 * released.waited, Milliseconds(1), kLongestReleaseRetry);
    if (delay > kReleasePatience && !effort_.trouble) report_trouble("release", released.outcome.error());
    return emit(effect::After{delay, event::ReleaseAgain{delay}});
  }
  effort_.releasing = false;
  effort_.trouble.reset();
  record_.attempt.released = true;
  keep(Keep::kIfPossible);
  emit(effect::Forget{record_.attempt.number});
  next_.can_be_admitted = is(State::kQueued);
  if (record_.is_restarting(Restart::kSwapping)) effort_.pursuing = 0;
}

void Rules::on(const event::ReleaseAgain& again) { emit(effect::Release{again.waited}); }

void Rules::on(const event::Diagnose& diagnose) {
  record_.diagnose(diagnose.sentence);
  keep(Keep::kIfPossible);
}

// It goes ahead even if it cannot be stored: it may be the very thing that frees the disk. One that removes
// itself would do so again after a crash.
void Rules::on(const event::Remove& /*remove*/) {
  if (!record_.is_complete()) return refuse();
  record_.removing = true;
  keep(container_.removes_itself() ? Keep::kInMemory : Keep::kIfPossible);
}

}  // namespace bobbin::daemon
