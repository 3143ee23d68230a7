#include "executor/daemon/moves/parking.h"

namespace bobbin::daemon {

using api::SavedFor;

// An earlier daemon may have been restoring it.
void Parking::recover(const ContainerPtr& container) {
  const MovePart& moves = *container->record.moves;
  if (container->spec.nodemanager && moves.report.kind == api::MoveKind::kRestore && moves.checkpoint &&
      moves.checkpoint->saved_for == SavedFor::kRequest)
    returning_[container] = true;
  follow(container);
  follow_end(container);
}

// The work is done from the loop, since it changes the container.
void Parking::follow(const ContainerPtr& container) {
  const Record& record = container->record;
  if (record.moves->former_pids.empty() || container->is_complete())
    renumbered_.erase(container);
  else
    renumbered_.insert(container);
  if (!record.scheduling->goes_to_disk || container->is_complete()) saving_.erase(container);
  if (record.scheduling->goes_to_disk && container->state() == State::kPaused &&
      saving_.insert(container).second)
    core_.loop.post([this, container] { save(container); });
  if (record.has_started() || container->is_complete()) returning_.erase(container);
  if (container->state() != State::kCheckpointed || record.moves->transit) return;
  const bool is_wanted =
      record.is_parked() && record.moves->checkpoint->saved_for == SavedFor::kPreemption && !record.pause.by;
  if (is_wanted && returning_.emplace(container, false).second)
    core_.loop.post([this, container] { bring_back(container); });
  if (const auto found = returning_.find(container);
      found != returning_.end() && (found->second || !record.is_parked())) {
    core_.loop.post([this, container] { end_if_left(container); });
  }
}

void Parking::follow_end(const ContainerPtr& container) {
  const MovePart& moves = *container->record.moves;
  if (!container->is_complete() || !moves.checkpoint || moves.checkpoint->left_running || moves.transit)
    return;
  core_.helper.perform(op::DiscardImages{container->id}, [container](const Result<>& done) {
    if (!done)
      log_about(container->id, done.error().message + "; `bobbin gc` tries again once it is removed");
  });
}

void Parking::save(const ContainerPtr& container) {
  if (container->state() != State::kPaused) return;
  if (const auto begun = departures_.checkpoint(container, {container->id.str()}, {}, SavedFor::kPreemption);
      !begun)
    core_.driver.tell(container, event::Diagnose{"it could not be saved: " + begun.error().message});
}

void Parking::bring_back(const ContainerPtr& container) {
  const auto taken_in = [this, container](const Result<ContainerPtr>& taken) {
    taken ? void(returning_[container] = true) : give_up(container, taken.error());
  };
  auto arrival = wish_to_restore(*container, {}).and_then([&](Wish wish) {
    return arrivals_.pull(std::move(wish), taken_in);
  });
  if (!arrival) give_up(container, arrival.error());
}

// Any other container keeps its checkpoint for an operator, but a NodeManager would wait for ever.
void Parking::end_if_left(const ContainerPtr& container) {
  if (!returning_.contains(container) || container->state() != State::kCheckpointed) return;
  change_reason(container, SavedFor::kRequest);
  returning_.erase(container);
  const std::string& failure = container->record.moves->report.failure;
  log_about(container->id, "it was not restored" + (failure.empty() ? "" : ": " + failure));
  if (container->spec.nodemanager)
    core_.driver.tell(
        container, event::Kill{{}, "preempted: it was saved, and could not be restored", kStatusPreempted});
}

bool Parking::keep_for_shutdown(const ContainerPtr& container) {
  if (!container->record.is_parked() || returning_.contains(container)) return false;
  change_reason(container, SavedFor::kShutdown);
  return true;
}

bool Parking::put_off(const ContainerPtr& container) {
  const Record& record = container->record;
  if (!record.is_parked() || !record.pause.by || record.moves->checkpoint->saved_for != SavedFor::kShutdown)
    return false;
  if (record.pause.by != api::PausedBy::kScheduler && scheduler_.would_fit(*container)) return false;
  change_reason(container, SavedFor::kPreemption);
  return true;
}

void Parking::give_up(const ContainerPtr& container, const Error& why) {
  if (!container->record.is_parked() || container->record.moves->transit) return;
  core_.driver.tell(container, event::Diagnose{"it was not restored: " + why.message});
  change_reason(container, SavedFor::kRequest);
}

void Parking::change_reason(const ContainerPtr& container, SavedFor reason) {
  if (auto& checkpoint = core_.driver.edit<MovePart>(container).checkpoint) checkpoint->saved_for = reason;
  core_.driver.save(container);
  scheduler_.track(container);
}

ContainerPtr Parking::once_with_pid(pid_t pid) const {
  const auto found = std::ranges::find_if(
      renumbered_, [&](const ContainerPtr& each) { return contains(each->record.moves->former_pids, pid); });
  return found == renumbered_.end() ? nullptr : *found;
}

}  // namespace bobbin::daemon
