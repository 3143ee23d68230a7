// A request only records the new state. pursue() then drives the kernel to match it, one order at a time, in
// this daemon or in the next. A pause, a move and an upgrade all freeze and stop a job through it.
#include "cgroups/vfork.h"
#include "executor/daemon/life/rules.h"

namespace bobbin::daemon {
namespace {

constexpr Milliseconds kRetry{500};
constexpr Milliseconds kStartPoll{5};

}  // namespace

void Rules::on(const event::Pause& pause) {
  const bool later = is(State::kStarting) || is(State::kRelocating) || is(State::kReinitializing) ||
                     record_.is_parked() || record_.is_being_parked() ||
                     (record_.is_waiting() && !container_.terms.is_scheduled_here);
  const bool already = is(State::kPausing) || is(State::kPaused);
  if (already && record_.pause.by == pause.by) return;
  effort_.waiting_for.reset();
  effort_.trouble.reset();
  record_.pause.asked_ms = facts_.now_ms;
  record_.pause.by = pause.by;
  if (!already && record_.scheduling) record_.scheduling.edit().forget_pause();
  later || already ? keep(Keep::kOrRefuse) : go(Trigger::kPause, Keep::kOrRefuse);
}

// Like a kill, it goes ahead even if it cannot be stored: a full disk must not keep a job frozen.
void Rules::on(const event::Resume& /*resume*/) {
  const bool unfrozen = record_.is_waiting() || is(State::kStarting) || is(State::kRunning) ||
                        is(State::kResuming) || is(State::kReinitializing) || record_.is_parked() ||
                        record_.is_being_parked() || record_.is_restoring();
  if ((unfrozen || is(State::kRelocating)) && !record_.pause.by) return;
  effort_.trouble.reset();
  record_.pause.by.reset();
  // The probation's clock stands still during a pause.
  if (is(State::kPaused) && record_.pause.frozen_ms < record_.upgrade->probation_ends_ms)
    record_.upgrade.edit().probation_ends_ms += facts_.now_ms - record_.pause.frozen_ms;
  unfrozen ? keep(Keep::kIfPossible) : go(Trigger::kResume);
}

void Rules::on(const event::AwaitRoom& /*await*/) {
  record_.pause.by = api::PausedBy::kScheduler;
  record_.pause.asked_ms = facts_.now_ms;
  keep(Keep::kIfPossible);
}

// It goes ahead even if it cannot be stored: it may be the very thing that frees the disk.
void Rules::on(const event::Kill& kill) {
  if (record_.is_complete()) return;
  // A job that has been handed over may be running elsewhere, so it is not thawed for its TERM.
  const bool at_once = kill.grace.count() == 0 || record_.move_step() == Step::kHandedOver;
  const int64_t kill_at_ms = at_once ? 0 : facts_.now_ms + kill.grace.count();
  if (is(State::kKilling)) return hasten_kill(kill_at_ms);
  record_.stop.kill_at_ms = kill_at_ms;
  record_.stop.ordered_ms = facts_.now_ms;
  record_.stop.while_paused = is(State::kPaused) && at_once;
  if (kill.status || container_.terms.explains_its_end) record_.stop.status = kill.status;
  if (!kill.diagnostic.empty()) record_.diagnose(kill.diagnostic);
  effort_.waiting_for.reset();
  if (!record_.has_no_process()) return go(Trigger::kKill);
  complete(
      {false, at_once ? kStatusKilled : kStatusTerminated, record_.is_waiting() ? "it had not started" : ""});
}

// A job that was being stopped for its checkpoint is now to end for good.
void Rules::hasten_kill(int64_t kill_at_ms) {
  const bool saved =
      record_.move_step() == Step::kLeaving && record_.moves->report.kind == api::MoveKind::kCheckpoint;
  if (saved && std::exchange(record_.stop.status, kStatusKilled) != kStatusKilled) keep(Keep::kIfPossible);
  if (kill_at_ms >= record_.stop.kill_at_ms) return;
  record_.stop.kill_at_ms = kill_at_ms;
  ++effort_.changes;
  keep(Keep::kIfPossible);
}

void Rules::on(const event::Preempt& preempt) {
  record_.stop.status = kStatusPreempted;
  on(event::Diagnose{"preempted: " + preempt.reason});
}

void Rules::pursue() {
  if (effort_.busy || effort_.pursuing == effort_.changes) return;
  effort_.pursuing = effort_.changes;
  emit(effect::StopWaiting{});
  if (effort_.rest.count() > 0) return emit(effect::SetAlarm{std::exchange(effort_.rest, {})});
  if (is(State::kRunning) && record_.pause.by) return emit(effect::SetAlarm{});
  if (is(State::kPausing) || effort_.holding_still) return give(Order::kFreeze);
  if (is(State::kResuming)) return give(Order::kThaw);
  if (is(State::kKilling) || record_.is_restarting(Restart::kStopping)) return pursue_stop();
  if (record_.is_restarting(Restart::kSwapping)) pursue_swap();
}

void Rules::give(Order order) {
  effort_.busy = true;
  emit(effect::Give{order});
}

// The TERM is pending before the thaw, so a paused job runs its handler and nothing else.
void Rules::pursue_stop() {
  if (facts_.now_ms >= record_.stop.kill_at_ms) return give(Order::kKill);
  if (!record_.has_started()) return emit(effect::SetAlarm{kStartPoll});
  const bool told = std::exchange(effort_.terminated, record_.attempt.number) == record_.attempt.number;
  give(told ? Order::kThaw : Order::kTerminate);
}

// An answer is passed over if the container has been told otherwise meanwhile. The kill is repeated until the
// container ends, since one that came early found no cgroup, or an empty one.
void Rules::on(const event::Answered& answered) {
  effort_.busy = false;
  if (effort_.pursuing != effort_.changes) return;
  switch (answered.order) {
    case Order::kFreeze:
      return answered.outcome ? emit(effect::AwaitFrozen{}) : on(event::Frozen{answered.outcome});
    case Order::kTerminate:
      return give(Order::kThaw);
    case Order::kThaw:
      return hear_thawed(answered.outcome);
    case Order::kKill:
      if (!answered.outcome && record_.has_started() && !effort_.trouble)
        report_trouble("kill", answered.outcome.error());
      return emit(effect::SetAlarm{record_.has_started() ? kRetry : kStartPoll});
  }
}

void Rules::hear_thawed(const Result<>& thawed) {
  if (effort_.holding_still) return emit(effect::SetAlarm{Milliseconds(cgroups::kVforkRestMs)});
  if (!is(State::kResuming))
    return emit(effect::SetAlarm{Milliseconds(record_.stop.kill_at_ms - facts_.now_ms + 1)});
  if (thawed) return go(Trigger::kThawed);
  report_trouble("resume", thawed.error());
  emit(effect::SetAlarm{kRetry});
}

// A freeze that fails is undone. A preemption kills instead, with no TERM.
void Rules::on(const event::Frozen& frozen) {
  if (frozen.in_vfork && ++effort_.vfork_tries < cgroups::kMaxVforkTries) return give(Order::kThaw);
  if (effort_.holding_still) {
    effort_.held_still = frozen.in_vfork ? fail(Cause::kState, cgroups::kStuckInVfork) : frozen.outcome;
    return keep(Keep::kInMemory);
  }
  if (frozen.outcome) {
    record_.pause.frozen_ms = facts_.now_ms;
    return go(Trigger::kFrozen);
  }
  report_trouble("pause", frozen.outcome.error());
  if (record_.pause.by == api::PausedBy::kScheduler)
    return on(event::Kill{
        {}, "preempted: it could not be paused: " + frozen.outcome.error().message, kStatusPreempted});
  record_.pause.by.reset();
  go(Trigger::kResume);
}

void Rules::on(const event::Alarm& /*alarm*/) {
  if (is(State::kRunning) && record_.pause.by) return go(Trigger::kPause);
  if (record_.is_restarting(Restart::kSwapping) && effort_.links_swapped && record_.attempt.released)
    return start_new_version();
  effort_.pursuing = 0;
}

void Rules::report_trouble(const char* action, const Error& error) {
  if (!effort_.trouble) emit(effect::Log{text(action, ": ", error.message)});
  effort_.trouble = error;
  keep(Keep::kInMemory);
}

}  // namespace bobbin::daemon
