#include "executor/daemon/life/control.h"

#include <csignal>

#include "common/clock.h"

namespace bobbin::daemon {
namespace {

using std::chrono::milliseconds;

constexpr Duration kRetry = milliseconds(500);
constexpr Duration kStartPoll = milliseconds(5);

bool is_under_way(const Container& container) {
  const State state = container.state();
  return state == State::kPausing || state == State::kResuming || state == State::kKilling ||
         container.is_restarting(Restart::kStopping) ||
         (state == State::kRunning && container.progress.paused_by);
}

}  // namespace

Control::Control(Parts parts, Lifecycle& lifecycle) : parts_(parts), lifecycle_(lifecycle) {
  parts_.registry.listen([this](const ContainerPtr& container) {
    if (is_under_way(*container) || efforts_.contains(container))
      parts_.loop.post([this, container] { advance(container); });
  });
}

// Where the kernel disagrees with a settled state, the stored state is the one that was promised.
void Control::recover(const ContainerPtr& container) {
  const State state = container->state();
  if (state == State::kPaused || (state == State::kRunning && !container->progress.paused_by)) {
    const auto cgroup = parts_.runtime.cgroups_of(*container).and_then([](const auto& placement) {
      return placement.front().open();
    });
    const std::string freeze = cgroup ? cgroup->read("cgroup.freeze").value_or("") : "";
    if (state == State::kPaused && trim(freeze) == "0") parts_.registry.record(container, Trigger::kPause);
    if (state == State::kRunning && trim(freeze) == "1") parts_.registry.record(container, Trigger::kResume);
  }
  if (is_under_way(*container)) parts_.loop.post([this, container] { advance(container); });
}

Result<> Control::pause(const ContainerPtr& container, api::PausedBy by) {
  const State state = container->state();
  const bool later = state == State::kStarting || state == State::kRelocating ||
                     state == State::kReinitializing ||
                     (container->is_waiting() && container->spec.nodemanager);
  const bool already = state == State::kPausing || state == State::kPaused;
  if (already && container->progress.paused_by == by) return {};
  container->waiting_for.reset();
  container->trouble.reset();
  return parts_.registry.request(container, later || already ? std::nullopt : std::optional(Trigger::kPause),
                                 [&](Progress& progress) {
                                   progress.paused_ms = now_ms();
                                   progress.paused_by = by;
                                   if (!already) progress.pause = {};
                                 });
}

Result<> Control::resume(const ContainerPtr& container) {
  const State state = container->state();
  const bool unfrozen = container->is_waiting() || state == State::kStarting || state == State::kRunning ||
                        state == State::kResuming || state == State::kReinitializing;
  if ((unfrozen || state == State::kRelocating) && !container->progress.paused_by) return {};
  container->trouble.reset();
  if (!unfrozen && !next_state(state, Trigger::kResume))
    return fail(Cause::kState, "the container is ", name_of(state));
  // Like a kill, it goes ahead even if it cannot be stored: a full disk must not keep a job frozen.
  Progress& progress = container->progress;
  progress.paused_by.reset();
  if (state == State::kPaused && progress.frozen_ms < progress.probation_ends_ms)
    progress.probation_ends_ms += now_ms() - progress.frozen_ms;
  parts_.registry.record(container, unfrozen ? std::nullopt : std::optional(Trigger::kResume));
  return {};
}

// A kill goes ahead even if it cannot be stored: it may be the very thing that frees the disk.
void Control::kill(const ContainerPtr& container, const KillOrder& order) {
  Progress& progress = container->progress;
  if (container->is_complete()) return;
  // A job that has been handed over may be running elsewhere, so it is not thawed for its TERM.
  const bool at_once = order.grace.count() == 0 || container->step() == checkpoint::Step::kHandedOver;
  const int64_t kill_at_ms = at_once ? 0 : now_ms() + order.grace.count();
  if (container->state() == State::kKilling) {
    if (container->step() == checkpoint::Step::kLeaving && progress.move.kind == api::MoveKind::kCheckpoint)
      progress.kill_status = kStatusKilled;
    if (kill_at_ms >= progress.kill_at_ms) return;
    progress.kill_at_ms = kill_at_ms;
    parts_.registry.record(container, std::nullopt);
    return retry_later(container, Duration::zero());
  }
  progress.kill_at_ms = kill_at_ms;
  progress.kill_ordered_ms = now_ms();
  progress.killed_while_paused = container->state() == State::kPaused && kill_at_ms == 0;
  if (order.status || !container->spec.nodemanager) progress.kill_status = order.status;
  if (!order.diagnostic.empty()) container->diagnose(order.diagnostic);
  container->waiting_for.reset();
  if (!container->has_no_process()) return parts_.registry.record(container, Trigger::kKill);
  lifecycle_.complete(container, {false, kill_at_ms == 0 ? kStatusKilled : kStatusTerminated,
                                  container->is_waiting() ? "it had not started" : ""});
}

void Control::advance(const ContainerPtr& container) {
  Effort& effort = efforts_[container];
  if (effort.busy || effort.pursuing == container->changes) return;
  if (!is_under_way(*container)) return void(efforts_.erase(container));
  effort.pursuing = container->changes;
  effort.freezing.reset();
  effort.timer = {};
  if (container->state() == State::kRunning) return parts_.registry.record(container, Trigger::kPause);
  if (container->state() == State::kKilling || container->state() == State::kReinitializing)
    return pursue_kill(container, effort);
  const bool frozen = container->state() == State::kPausing;
  parts_.runtime.set_frozen(*container, frozen,
                            then(container, frozen ? &Control::await_frozen : &Control::finish_resume));
}

void Control::retry_later(const ContainerPtr& container, Duration delay) {
  Effort& effort = efforts_[container];
  effort.pursuing = 0;
  effort.timer = Timer(parts_.loop, delay, [this, container] { advance(container); });
}

// Takes the next step when the helper has answered, unless the container has been told otherwise meanwhile.
Done Control::then(const ContainerPtr& container, Step step) {
  efforts_[container].busy = true;
  return [this, container, step](const Result<>& result) {
    Effort& effort = efforts_[container];
    effort.busy = false;
    effort.pursuing == container->changes ? (this->*step)(container, result) : advance(container);
  };
}

void Control::await_frozen(const ContainerPtr& container, const Result<>& asked) {
  if (!asked) return finish_pause(container, asked);
  Effort& effort = efforts_[container];
  auto finish = [this, container, changes = container->changes](const Result<>& frozen) {
    if (changes == container->changes) finish_pause(container, frozen);
  };
  effort.freezing = std::make_unique<CgroupWatch>(parts_.loop, parts_.runtime.cgroups_of(*container),
                                                  CgroupWatch::Until::kFrozen, finish);
  effort.timer = Timer(parts_.loop, parts_.settings.pause_timeout,
                       [finish, limit = parts_.settings.pause_timeout.count()] {
                         finish(fail("the freeze did not finish within ", limit,
                                     " ms (pause.timeout.ms) and was undone; a process may be stuck in the "
                                     "kernel, as on a hung mount"));
                       });
}

void Control::finish_pause(const ContainerPtr& container, const Result<>& frozen) {
  if (frozen) container->progress.frozen_ms = now_ms();
  if (frozen) return parts_.registry.record(container, Trigger::kFrozen);
  log_about(container->id, "pause: " + frozen.error().message);
  container->trouble = frozen.error();
  if (pause_failed_) pause_failed_(container, frozen.error());
  if (container->state() != State::kPausing) return;
  container->progress.paused_by.reset();
  parts_.registry.record(container, Trigger::kResume);
}

void Control::finish_resume(const ContainerPtr& container, const Result<>& thawed) {
  if (thawed) return parts_.registry.record(container, Trigger::kThawed);
  if (!container->trouble) log_about(container->id, "resume: " + thawed.error().message);
  container->trouble = thawed.error();
  retry_later(container, kRetry);
  Registry::wake(container);
}

void Control::pursue_kill(const ContainerPtr& container, Effort& effort) {
  if (now_ms() >= container->progress.kill_at_ms)
    return parts_.runtime.kill(*container, then(container, &Control::finish_kill));
  if (!container->has_started()) return retry_later(container, kStartPoll);
  if (std::exchange(effort.terminated, container->progress.attempt) == container->progress.attempt)
    return thaw_for_handler(container, {});
  parts_.runtime.signal(*container, SIGTERM, then(container, &Control::thaw_for_handler));
}

// The TERM is pending before the thaw, so a paused job runs its handler and nothing else.
void Control::thaw_for_handler(const ContainerPtr& container, const Result<>& /*signalled*/) {
  parts_.runtime.set_frozen(*container, false, then(container, &Control::await_grace));
}

void Control::await_grace(const ContainerPtr& container, const Result<>& /*thawed*/) {
  retry_later(container, milliseconds(container->progress.kill_at_ms - now_ms() + 1));
}

// The kill is repeated until the container ends, since one that came early found no cgroup, or an empty one.
void Control::finish_kill(const ContainerPtr& container, const Result<>& killed) {
  if (!killed && container->has_started() && !container->trouble) {
    log_about(container->id, "kill: " + killed.error().message);
    container->trouble = killed.error();
  }
  retry_later(container, container->has_started() ? kRetry : kStartPoll);
}

}  // namespace bobbin::daemon
