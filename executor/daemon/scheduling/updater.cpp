#include "executor/daemon/scheduling/updater.h"

#include "cgroups/usage.h"
#include "executor/daemon/plans/admission.h"
#include "executor/daemon/plans/launch_request.h"
#include "executor/daemon/scheduling/scheduler.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

api::Limits merged(api::Limits limits, const api::Limits& changes) {
  if (changes.memory_bytes) limits.memory_bytes = changes.memory_bytes;
  if (changes.cpus) limits.cpus = changes.cpus;
  if (changes.pids) limits.pids = changes.pids;
  return limits;
}

Limits limits_to_restore(const Container& container, const Update& failed) {
  if (!container.terms.has_own_limits) return {};
  Limits former = to_limits(container.spec.limits);
  if (former.memory_bytes == 0 && failed.limits.memory_bytes) former.memory_bytes = kLifted.memory_bytes;
  if (former.millicpus == 0 && failed.limits.cpus) former.millicpus = kLifted.millicpus;
  if (former.pids == 0 && failed.limits.pids) former.pids = kLifted.pids;
  return former;
}

bool promotes(const Container& container, const Update& update) {
  return container.is_opportunistic() && update.execution_type == ExecutionType::kGuaranteed;
}

// A paused container holds no room, and needs none unless it must now resume.
bool needs_room(const Container& container, const Update& update) {
  if (!container.terms.is_scheduled_here || container.record.is_waiting()) return false;
  if (container.state() == State::kPaused) return promotes(container, update);
  return !resources_of(update.limits).within(resources_of(container.spec.limits));
}

Result<> check_state(const Container& container, const Update& update) {
  const State state = container.state();
  if (container.update) return fail(Cause::kState, "another update is under way");
  if (!container.record.is_waiting() && state != State::kRunning && state != State::kPaused)
    return fail(Cause::kState, "the container is ", name_of(state));
  const auto& paused_by = container.record.pause.by;
  if (promotes(container, update) && paused_by && paused_by != api::PausedBy::kScheduler) {
    return fail(Cause::kState, "it was paused by the ", name_of(*paused_by),
                ", and a guaranteed container is never paused: resume it first");
  }
  return {};
}

}  // namespace

void Updater::hear_decision(const ContainerPtr& container, const Result<>& room) {
  room ? apply(container) : finish(container, room);
}

void Updater::follow(const ContainerPtr& container) {
  const bool ending = container->state() == State::kKilling || container->is_complete();
  if (ending && container->update && !container->update->admitted)
    finish(container, fail(Cause::kState, "the container ended first"));
}

Result<> Updater::update(const ContainerPtr& container, const api::UpdateParameters& asked, Done done) {
  TRY(check_limits(asked.limits));
  const bool sets_limits = asked.limits.memory_bytes || asked.limits.cpus || asked.limits.pids;
  if (!sets_limits && !asked.execution_type)
    return fail(Cause::kInvalid, "nothing to change: give a limit or an execution type");
  if (sets_limits && !container->terms.has_own_limits)
    return fail(Cause::kState, "the NodeManager owns its limits: its ApplicationMaster can ask for a resize");
  Update update{merged(container->spec.limits, asked.limits),
                asked.execution_type.value_or(container->spec.execution_type), false, std::move(done)};
  TRY(check(*container, update));
  const bool must_wait = needs_room(*container, update);
  container->update = std::move(update);
  if (container->record.is_waiting()) {
    finish(container, store(container));
  } else if (!must_wait) {
    apply(container);
  }
  scheduler_.reconsider(container);
  return {};
}

Result<> Updater::check(const Container& container, const Update& update) const {
  TRY(check_state(container, update));
  if (!container.terms.has_own_limits) return {};
  TRY(scheduler_.check_could_fit(update.limits));
  const auto limit = update.limits.memory_bytes;
  return limit && limit != container.spec.limits.memory_bytes ? check_memory_in_use(container, *limit)
                                                              : Result<>();
}

// The kernel would meet such a limit by killing the job.
Result<> Updater::check_memory_in_use(const Container& container, uint64_t limit) const {
  if (!container.record.has_started()) return {};
  const auto placement = TRY(core_.jobs.cgroups_of(container));
  const uint64_t in_use =
      cgroups::read_memory_without_cache(placement) + cgroups::read_usage(placement).swap_bytes;
  if (in_use <= limit || limit >= container.spec.limits.memory_bytes.value_or(UINT64_MAX)) return {};
  return fail(Cause::kState, "it is using ", format_size(in_use), " of memory, more than the new limit of ",
              format_size(limit));
}

void Updater::apply(const ContainerPtr& container) {
  Update& update = *container->update;
  update.admitted = true;
  op::SetAllocation request{container->id,
                            container->terms.has_own_limits ? to_limits(update.limits) : Limits{},
                            update.execution_type};
  core_.helper.perform(std::move(request), [this, container](const Result<>& applied) {
    const auto outcome = applied.and_then([&] { return store(container); });
    outcome || container->is_complete() ? finish(container, outcome) : undo(container, outcome);
    scheduler_.reconsider(container);
  });
}

// Part of a failed update may have reached the kernel. It stays under way until that is undone, since the
// helper could serve a later one first.
void Updater::undo(const ContainerPtr& container, const Result<>& failure) {
  Update& update = *container->update;
  const Limits limits = limits_to_restore(*container, update);
  // From here on, the scheduler and a thaw go by what the container was.
  update.limits = container->spec.limits;
  update.execution_type = container->spec.execution_type;
  const op::SetAllocation request{container->id, limits, update.execution_type};
  core_.helper.perform(request, [this, container, failure](const Result<>& undone) {
    if (!undone && !container->record.has_no_process())
      log_about(container->id, "undo a failed update: " + undone.error().message);
    finish(container, failure);
    scheduler_.reconsider(container);
  });
}

Result<> Updater::store(const ContainerPtr& container) {
  if (container->is_complete()) return fail(Cause::kState, "the container ended first");
  return core_.driver.set_allocation(container, container->update->execution_type, container->update->limits);
}

void Updater::finish(const ContainerPtr& container, const Result<>& outcome) {
  core_.loop.post([this, container, outcome, done = std::move(container->update->done)] {
    scheduler_.reconsider(container);
    done(outcome);
  });
  container->update.reset();
}

}  // namespace bobbin::daemon
