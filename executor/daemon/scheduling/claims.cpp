#include "executor/daemon/scheduling/claims.h"

#include "executor/daemon/plans/launch_request.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

using scheduler::Phase;
using scheduler::Resources;

bool travels_paused(const Container& container) {
  return container.state() == State::kRelocating && container.record.moves->transit &&
         container.record.moves->transit->was_paused;
}

Phase phase_of(const Container& container) {
  const auto& paused_by = container.record.pause.by;
  if (container.record.is_waiting()) return Phase::kQueued;
  if (container.state() == State::kKilling) return Phase::kLeaving;
  if (travels_paused(container)) return Phase::kHeld;
  if (container.state() == State::kPaused || (container.record.is_parked() && paused_by))
    return paused_by == api::PausedBy::kScheduler ? Phase::kPaused : Phase::kHeld;
  if (paused_by) return Phase::kPausing;
  return container.update && !container.update->admitted ? Phase::kGrowing : Phase::kActive;
}

Resources larger(Resources a, Resources b) {
  return {std::max(a.memory, b.memory), std::max(a.millicpus, b.millicpus)};
}

}  // namespace

Resources resources_of(const api::Limits& limits) {
  const Limits exact = to_limits(limits);
  return {static_cast<int64_t>(std::min<uint64_t>(exact.memory_bytes, INT64_MAX / 1024)), exact.millicpus};
}

bool is_scheduled(const Container& container) {
  return !container.record.is_unready() && asks_for_room(container);
}

bool asks_for_room(const Container& container) {
  const api::Limits& limits = container.update ? container.update->limits : container.spec.limits;
  return container.terms.is_scheduled_here &&
         (!container.record.is_stopped() || container.record.is_parked()) &&
         resources_of(limits) != Resources{};
}

// During an update a container counts as the greater of what it was and what it will be.
scheduler::Claim claim_of(const Container& container) {
  const Resources present = resources_of(container.spec.limits);
  scheduler::Claim claim{container.record.arrival, container.record.attempt.number,
                         container.spec.execution_type, phase_of(container), present};
  if (const auto& update = container.update) {
    claim.request = larger(present, resources_of(update->limits));
    if (update->execution_type == ExecutionType::kGuaranteed) claim.type = ExecutionType::kGuaranteed;
  }
  // A preemption cancels a move while that can be done. After that, there is nothing here to pause.
  if (container.record.move_step() == Step::kHandedOver ||
      (container.record.is_parked() && !container.record.pause.by) ||
      (container.record.is_receiving() && !container.record.is_waiting() &&
       (container.record.is_restoring() || !container.record.has_started())))
    claim.type = ExecutionType::kGuaranteed;
  const bool frozen_for_good = travels_paused(container) ||
                               (container.record.is_parked() && container.record.pause.by) ||
                               (claim.phase == Phase::kLeaving && container.record.stop.while_paused);
  if (!container.record.is_waiting() && container.state() != State::kPaused && !frozen_for_good) {
    claim.holds = container.update && !container.update->admitted ? present : claim.request;
  }
  return claim;
}

std::string describe(Resources resources) {
  std::vector<std::string> parts;
  if (resources.memory > 0) parts.push_back(format_size(resources.memory) + " of memory");
  if (resources.millicpus > 0)
    parts.push_back(format_cpus(resources.millicpus) + (resources.millicpus == 1000 ? " CPU" : " CPUs"));
  return parts.empty() ? "nothing" : join(parts, " and ");
}

std::string describe_wait(const scheduler::Claim& claim, const scheduler::Decision& decision) {
  const std::string amount = describe(decision.lacking);
  if (decision.verdict == scheduler::Verdict::kAwaitPreemption)
    return amount + ", which opportunistic containers are giving up";
  return amount + (claim.type == ExecutionType::kGuaranteed ? ", held by guaranteed containers"
                                                            : ", held by other containers");
}

}  // namespace bobbin::daemon
