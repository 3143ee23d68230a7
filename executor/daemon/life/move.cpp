// What a move or a checkpoint does to a container's state. The steps between the nodes are in moves/.
#include "executor/daemon/life/rules.h"

namespace bobbin::daemon {

void Rules::on(const event::Depart& depart) {
  record_.moves.edit() = depart.moves;
  go(Trigger::kRelocate, Keep::kOrRefuse);
}

void Rules::on(const event::HoldStill& /*hold*/) {
  if (!is(State::kRelocating)) return refuse();
  effort_.holding_still = true;
  effort_.held_still.reset();
  effort_.vfork_tries = 0;
  ++effort_.changes;
}

void Rules::on(const event::Stay& stay) {
  record_.moves.edit() = stay.moves;
  effort_.waiting_for.reset();
  if (!is(State::kRelocating)) return keep(Keep::kIfPossible);
  go(record_.pause.by ? Trigger::kStayPaused : Trigger::kStay);
}

// It keeps its record, its directories and its limits. With `resources`, it goes back to those of its
// checkpoint, and to that command.
void Rules::on(const event::Revive& revive) {
  if (revive.resources) {
    record_.resources.edit() = *revive.resources;
    record_.upgrade.edit().command = revive.command;
    record_.upgrade.edit().former_command.reset();
  }
  record_.moves.edit() = revive.moves;
  record_.attempt.started_ms = record_.attempt.pid = record_.attempt.monitor_pid = 0;
  record_.exit.status = kStatusUnknown;
  record_.exit.time_ms = 0;
  record_.stop = {};
  if (record_.pause.by == api::PausedBy::kScheduler) record_.pause.by.reset();
  if (record_.scheduling) record_.scheduling.edit().forget_pause();
  record_.diagnostics.clear();
  go(Trigger::kRestore, Keep::kOrRefuse);
}

void Rules::on(const event::Restore& restore) {
  MovePart& moves = record_.moves.edit() = restore.moves;
  // From here it may have run, so after a power cut nothing restores it unasked.
  if (moves.checkpoint) moves.checkpoint->saved_for = api::SavedFor::kRequest;
  if (restore.paused && !record_.pause.by) record_.pause.by = api::PausedBy::kOperator;
  go(Trigger::kStart);
  launch(Keep::kOrRefuse);
}

void Rules::on(const event::Shelve& /*shelve*/) {
  constexpr size_t kMaxFormerPids = 64;
  MovePart& moves = record_.moves.edit();
  if (container_.spec.nodemanager && record_.attempt.pid != 0)
    moves.former_pids.push_back(record_.attempt.pid);
  if (moves.former_pids.size() > kMaxFormerPids) moves.former_pids.erase(moves.former_pids.begin() + 1);
  record_.attempt.started_ms = record_.attempt.pid = record_.attempt.monitor_pid = 0;
  record_.stop.status.reset();
  if (!moves.checkpoint || moves.checkpoint->saved_for == api::SavedFor::kRequest) record_.pause.by.reset();
  effort_.waiting_for.reset();
  go(Trigger::kCheckpointed);
  release();
}

// Says whether the job's end was a part of one. A restore that fails is not tried again, and leaves a
// container of this node's as it was.
bool Rules::end_for_a_move(const Ending& ending) {
  const bool saved = record_.move_step() == Step::kLeaving &&
                     record_.moves->report.kind == api::MoveKind::kCheckpoint &&
                     record_.stop.status.value_or(kStatusMoved) == kStatusMoved;
  if (saved) on(event::Shelve{});
  const bool abandoned = record_.move_step() == Step::kAbandoned;
  if (!record_.is_restoring() || (record_.has_started() && !abandoned)) return saved;
  const bool killed = is(State::kKilling) && !abandoned;
  std::string& failure = record_.moves.edit().report.failure;
  if (!abandoned)
    failure = killed ? "it was killed"
                     : "the restore failed: " +
                           (ending.diagnostic.empty() ? "it was interrupted" : ending.diagnostic);
  record_.moves->checkpoint && !killed ? on(event::Shelve{})
                                       : complete({false, kStatusBobbinFailed, abandoned ? "" : failure});
  return true;
}

}  // namespace bobbin::daemon
