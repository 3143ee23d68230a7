#include "executor/daemon/resources/upgrader.h"

#include <unistd.h>

#include "common/clock.h"
#include "common/paths.h"
#include "executor/daemon/plans/admission.h"
#include "executor/daemon/plans/versions.h"
#include "executor/daemon/runtime/workers.h"

namespace bobbin::daemon {
namespace {

using std::chrono::milliseconds;

constexpr int kMaxSwapInterruptions = 50;
constexpr std::chrono::seconds kSwapPatience{60};

Result<> check_own(const Container& container) {
  if (!container.spec.nodemanager) return {};
  return fail(
      Cause::kState,
      "a NodeManager owns this container: its ApplicationMaster can call NMClient's reInitializeContainer, "
      "restartContainer, rollbackLastReInitialization and commitLastReInitialization");
}

Result<> check_uncommitted(const Container& container) {
  if (container.record.upgrade->former_command) return {};
  return fail(Cause::kState,
              "there is no upgrade to undo or commit: none was made, or it was committed or rolled back");
}

}  // namespace

bool Upgrader::is_on_probation(const Container& container) {
  const int64_t clock_ms = container.state() == State::kPaused ? container.record.pause.frozen_ms : now_ms();
  return !container.is_complete() && clock_ms < container.record.upgrade->probation_ends_ms;
}

// No client need be there to bring back a daemon that dies meanwhile.
void Upgrader::follow(const ContainerPtr& container) {
  const bool needed = container->state() == State::kReinitializing || is_on_probation(*container);
  if (!needed && !watched_.contains(container)) return;
  cache_.tidy_soon();
  core_.standby.need(Standby::For::kUpgrade, container.get(), needed);
  if (!needed) return void(watched_.erase(container));
  const milliseconds left(container->record.upgrade->probation_ends_ms - now_ms() + 1);
  watched_[container] = container->state() == State::kReinitializing || container->state() == State::kPaused
                            ? Timer()
                            : Timer(core_.loop, left, [this, container] {
                                follow(container);
                                wake_waiters(container);
                              });
}

Result<> Upgrader::check_restartable(const Container& container) {
  TRY(check_own(container));
  if (container.is_service())
    return fail(Cause::kState, "a service cannot be restarted, since its children would end: run a new one");
  if (container.spec.attach)
    return fail(Cause::kState,
                "it runs in the foreground, on its client's streams: only `run -d` can be restarted");
  const Module module = op::kRights[runtime_of(container).launch(container).index()].module;
  if (module != Module::kCore && access(paths::module_program(name_of(module)).c_str(), F_OK) < 0)
    return fail(Cause::kState, "it could not start again: ", paths::module_program(name_of(module)),
                " is not installed");
  if (container.update) return fail(Cause::kState, "an update is under way");
  if (container.state() == State::kRunning && !container.record.pause.by) return {};
  return fail(Cause::kState, "the container is ", name_of(container.state()),
              container.state() == State::kPaused ? ": resume it first" : "");
}

Result<> Upgrader::upgrade(const ContainerPtr& container, const api::UpgradeParameters& asked,
                           const std::optional<ImagePart>& image) {
  TRY(check_restartable(*container));
  if (!asked.command.empty()) TRY(check_command(asked.command, container->spec.environment));
  if (!asked.force) TRY(check_nothing_missing(container->record));
  TRY(check_token(asked.token));
  return core_.driver.request(
      container, event::Upgrade{asked.command, asked.probation_ms.value_or(core_.settings.probation.count()),
                                asked.token, image});
}

Result<> Upgrader::roll_back(const ContainerPtr& container, const std::string& token) {
  TRY(check_restartable(*container));
  TRY(check_uncommitted(*container));
  TRY(check_token(token));
  return core_.driver.request(container, event::RollBack{token});
}

Result<> Upgrader::commit(const ContainerPtr& container) {
  TRY(check_own(*container));
  if (container->state() == State::kReinitializing || container->is_complete())
    return fail(Cause::kState, "the container is ", name_of(container->state()));
  TRY(check_uncommitted(*container));
  TRY(core_.driver.request(container, event::Commit{}));
  follow(container);
  cache_.tidy_soon();
  return {};
}

// A launch that the helper refused left no record for SetLinks to go by.
void Upgrader::swap_links(const ContainerPtr& container, const Done& done, bool recorded, int interruptions) {
  const Record& record = container->record;
  if (record.upgrade->swaps.empty() || !record.is_restarting(Restart::kSwapping))
    return core_.loop.post([done] { done({}); });
  const task::SwapLinks work{record.upgrade->swaps, recorded ? "." : record.work_dir};
  Worker::start(
      core_, recorded ? Operation(op::SetLinks{container->id}) : op::StartWorker{container->spec.user},
      seal(task::Task{work}),
      [=, this](const Result<task::Answer>& answer) {
        const Cause cause = answer ? Cause::kOther : answer.error().cause;
        if (recorded && cause == Cause::kNoSuchContainer)
          return swap_links(container, done, false, interruptions);
        if (cause == Cause::kInterrupted && interruptions + 1 < kMaxSwapInterruptions)
          return swap_links(container, done, true, interruptions + 1);
        done(answer.map([](const task::Answer& /*none*/) {}));
      },
      kSwapPatience);
}

}  // namespace bobbin::daemon
