#include "executor/daemon/resources/upgrader.h"

#include "common/clock.h"
#include "executor/daemon/plans/admission.h"
#include "executor/daemon/plans/versions.h"
#include "executor/daemon/runtime/workers.h"
#include "executor/daemon/state/boot.h"

namespace bobbin::daemon {
namespace {

using std::chrono::milliseconds;

constexpr int kMaxSwapInterruptions = 50;
constexpr milliseconds kRetry{1000};
constexpr std::chrono::seconds kSwapPatience{60};

Result<> check_own(const Container& container) {
  if (!container.spec.nodemanager) return {};
  return fail(
      Cause::kState,
      "a NodeManager owns this container: its ApplicationMaster can call NMClient's reInitializeContainer, "
      "restartContainer, rollbackLastReInitialization and commitLastReInitialization");
}

Result<> check_uncommitted(const Container& container) {
  if (container.progress.former_command) return {};
  return fail(Cause::kState,
              "there is no upgrade to undo or commit: none was made, or it was committed or rolled back");
}

void return_to_former(Container& container, bool fully_swapped) {
  Progress& progress = container.progress;
  link_former(container, fully_swapped);
  progress.command = std::exchange(progress.former_command, std::nullopt).value_or(progress.command);
  progress.probation_ms = progress.probation_ends_ms = 0;
}

// A copy to make a change on, which takes effect only if it can be stored.
Container draft_of(const Container& container) { return {container.id, container.spec, container.progress}; }

}  // namespace

Upgrader::Upgrader(Parts parts, Lifecycle& lifecycle, Cache& cache)
    : parts_(parts), lifecycle_(lifecycle), cache_(cache) {
  lifecycle_.on_ending(
      [this](const auto& container, const auto& ending) { return take_ending(container, ending); });
  parts_.registry.listen([this](const ContainerPtr& container) {
    if (container->state() == State::kReinitializing || watched_.contains(container)) watch(container);
  });
}

void Upgrader::recover(const ContainerPtr& container) {
  watch(container);
  if (container->is_restarting(Restart::kSwapping)) swap(container, true);
}

bool Upgrader::is_on_probation(const Container& container) {
  const int64_t clock_ms = container.state() == State::kPaused ? container.progress.frozen_ms : now_ms();
  return !container.is_complete() && clock_ms < container.progress.probation_ends_ms;
}

// No client need be there to bring back a daemon that dies meanwhile.
void Upgrader::watch(const ContainerPtr& container) {
  const bool needed = container->state() == State::kReinitializing || is_on_probation(*container);
  parts_.standby.need(Standby::For::kUpgrade, container.get(), needed);
  if (!needed) return void(watched_.erase(container));
  const milliseconds left(container->progress.probation_ends_ms - now_ms() + 1);
  watched_[container] = container->state() == State::kReinitializing || container->state() == State::kPaused
                            ? Timer()
                            : Timer(parts_.loop, left, [this, container] {
                                watch(container);
                                Registry::wake(container);
                              });
}

Result<> Upgrader::check_restartable(const Container& container) {
  TRY(check_own(container));
  if (container.is_service())
    return fail(Cause::kState, "a service cannot be restarted, since its children would end: run a new one");
  if (container.spec.attach)
    return fail(Cause::kState,
                "it runs in the foreground, on its client's streams: only `run -d` can be restarted");
  if (container.update) return fail(Cause::kState, "an update is under way");
  if (container.state() == State::kRunning && !container.progress.paused_by) return {};
  return fail(Cause::kState, "the container is ", name_of(container.state()),
              container.state() == State::kPaused ? ": resume it first" : "");
}

Result<> Upgrader::upgrade(const ContainerPtr& container, const api::UpgradeParameters& asked) {
  TRY(check_restartable(*container));
  if (!asked.command.empty()) TRY(check_command(asked.command, container->spec.environment));
  if (!asked.force) TRY(check_nothing_missing(container->progress));
  for (const Resource& each : container->progress.resources) {
    if (each.role == Role::kStaged && contains(container->progress.image_archives, each.name))
      return fail(Cause::kState, "a container keeps its image, and ", quote(each.name),
                  " is staged: localize the former one again, or run a new container");
  }
  Container next = draft_of(*container);
  // One that changes nothing, as when a script repeats it, must not cost the version before.
  const bool changes =
      has_staged(next.progress) || (!asked.command.empty() && asked.command != next.command());
  if (changes || !next.progress.former_command) {
    link_staged(next);
    next.progress.former_command = next.progress.command;
  }
  if (!asked.command.empty()) next.progress.command = asked.command;
  next.progress.upgraded_through = next.progress.last_resource;
  next.progress.probation_ms = asked.probation_ms.value_or(parts_.settings.probation.count());
  return begin(container, std::move(next.progress), asked.token);
}

Result<> Upgrader::roll_back(const ContainerPtr& container, const std::string& token) {
  TRY(check_restartable(*container));
  TRY(check_uncommitted(*container));
  Container next = draft_of(*container);
  return_to_former(next, true);
  return begin(container, std::move(next.progress), token);
}

// Control stops the process.
Result<> Upgrader::begin(const ContainerPtr& container, Progress changed, const std::string& token) {
  TRY(check_token(token));
  changed.state = State::kReinitializing;
  changed.restart = Restart::kStopping;
  changed.restart_token = token;
  changed.restart_failure.clear();
  changed.diagnostics.clear();
  changed.probation_ends_ms = 0;
  changed.kill_at_ms = now_ms() + parts_.settings.kill_grace.count();
  container->interruptions = 0;
  return parts_.registry.request(container, Trigger::kReinitialize,
                                 [&](Progress& progress) { progress = std::move(changed); });
}

Result<> Upgrader::commit(const ContainerPtr& container) {
  TRY(check_own(*container));
  if (container->state() == State::kReinitializing || container->is_complete())
    return fail(Cause::kState, "the container is ", name_of(container->state()));
  TRY(check_uncommitted(*container));
  TRY(parts_.registry.request(container, std::nullopt, [](Progress& progress) {
    release_former(progress);
    progress.former_command.reset();
    progress.probation_ends_ms = 0;
  }));
  watch(container);
  cache_.tidy_soon();
  return {};
}

// True if the container goes on.
bool Upgrader::take_ending(const ContainerPtr& container, const Ending& ending) {
  Progress& progress = container->progress;
  if (progress.boot_id != boot_id()) return false;
  if (container->state() == State::kReinitializing) {
    if (progress.restart != Restart::kStopping) return take_failed_start(container, ending);
    swap_soon(container);
    return true;
  }
  const bool failed_early = ending.exit_status != 0 && ending.time_ms < progress.probation_ends_ms;
  if (!failed_early || !progress.former_command || !next_state(progress.state, Trigger::kReinitialize))
    return false;
  undo(container,
       text("the new version exited with status ", ending.exit_status, " within ", progress.probation_ms,
            " ms"),
       true);
  return true;
}

bool Upgrader::take_failed_start(const ContainerPtr& container, const Ending& ending) {
  if (ending.may_pass) container->waiting_for = "the node to be mended: " + ending.diagnostic;
  if (ending.may_pass || (ending.interrupted && ++container->interruptions < kMaxSwapInterruptions)) {
    swap_soon(container, ending.may_pass ? kRetry : milliseconds(0));
    return true;
  }
  if (!container->progress.former_command) return false;
  undo(container, "the new version could not start: " + ending.diagnostic, true);
  return true;
}

void Upgrader::undo(const ContainerPtr& container, const std::string& why, bool fully_swapped) {
  return_to_former(*container, fully_swapped);
  container->progress.restart_failure = "the upgrade was rolled back: " + why;
  container->diagnose(container->progress.restart_failure);
  swap_soon(container);
}

void Upgrader::swap_soon(const ContainerPtr& container, Duration delay) {
  Progress& progress = container->progress;
  progress.restart = Restart::kSwapping;
  progress.pid = progress.monitor_pid = 0;
  progress.started_ms = 0;
  ++container->changes;  // what was being done to the old process is over
  const bool entering = progress.state != State::kReinitializing;
  parts_.registry.record(container, entering ? std::optional(Trigger::kReinitialize) : std::nullopt);
  run_after(parts_.loop, delay, [this, container] { swap(container, true); });
}

// A launch that the helper refused left no record for SetLinks to go by.
void Upgrader::swap(const ContainerPtr& container, bool recorded) {
  if (!container->is_restarting(Restart::kSwapping)) return;
  if (container->progress.swaps.empty()) return hear_swapped(container, {});
  const task::SwapLinks work{container->progress.swaps, recorded ? "." : container->progress.work_dir};
  Worker::start(
      parts_, recorded ? Operation(op::SetLinks{container->id}) : op::StartWorker{container->spec.user},
      seal(task::Task{work}),
      [this, container, recorded](const Result<task::Answer>& answer) {
        const Cause cause = answer ? Cause::kOther : answer.error().cause;
        if (recorded && cause == Cause::kNoSuchContainer) return swap(container, false);
        if (cause == Cause::kInterrupted && ++container->interruptions < kMaxSwapInterruptions)
          return swap(container, true);
        hear_swapped(container, answer.map([](const task::Answer& /*none*/) {}));
      },
      kSwapPatience);
}

// A rollback has nothing further to go back to, so it starts with the links that it could restore.
void Upgrader::hear_swapped(const ContainerPtr& container, const Result<>& swapped) {
  if (!container->is_restarting(Restart::kSwapping)) return;
  Progress& progress = container->progress;
  if (!swapped && progress.former_command) return undo(container, swapped.error().message, false);
  if (!swapped && progress.restart_failure.empty()) {
    progress.restart_failure = "not every link was restored: " + swapped.error().message;
    container->diagnose(progress.restart_failure);
  }
  // After a failure, a name may still lead to one of these.
  if (swapped)
    std::erase_if(progress.resources, [](const Resource& each) { return each.role == Role::kLeaving; });
  lifecycle_.release(container);
  Registry::wait(container, [this, container] {
    if (container->progress.released) parts_.loop.post([this, container] { start(container); });
    return container->progress.released;
  });
}

void Upgrader::start(const ContainerPtr& container) {
  if (!container->is_restarting(Restart::kSwapping)) return;
  const auto started = lifecycle_.begin_attempt(container, std::nullopt, [](Progress& progress) {
    progress.restart = Restart::kStarting;
    progress.swaps.clear();
    progress.probation_ends_ms = progress.probation_ms > 0 ? now_ms() + progress.probation_ms : 0;
  });
  container->waiting_for.reset();
  if (started) return cache_.tidy_soon();
  container->waiting_for = "the node to be mended: " + started.error().message;
  run_after(parts_.loop, kRetry, [this, container] { start(container); });
}

}  // namespace bobbin::daemon
