// The new links and command are stored with one write, before anything is done. The steps that follow (stop,
// swap, start) can each be repeated, by this daemon or by the next.
#include "executor/daemon/life/rules.h"
#include "executor/daemon/plans/versions.h"

namespace bobbin::daemon {

// One that changes nothing, as when a script repeats it, must not cost the version before.
void Rules::on(const event::Upgrade& upgrade) {
  UpgradePart& part = record_.upgrade.edit();
  const bool changes_image = upgrade.image && upgrade.image->id != record_.image->id;
  const bool changes = changes_image || has_staged(*record_.resources) ||
                       (!upgrade.command.empty() && upgrade.command != container_.command());
  if (changes || !part.former_command) {
    link_staged(record_, container_.terms);
    part.former_command = part.command;
    part.former_image = upgrade.image ? std::optional(*record_.image) : std::nullopt;
  }
  if (upgrade.image) record_.image.edit() = *upgrade.image;
  if (!upgrade.command.empty()) part.command = upgrade.command;
  part.through = record_.resources->last;
  part.probation_ms = upgrade.probation_ms;
  begin_restart(upgrade.token);
}

void Rules::on(const event::RollBack& rollback) {
  return_to_former(true);
  begin_restart(rollback.token);
}

void Rules::begin_restart(const std::string& token) {
  UpgradePart& part = record_.upgrade.edit();
  part.restart = Restart::kStopping;
  part.token = token;
  part.failure.clear();
  part.probation_ends_ms = 0;
  record_.diagnostics.clear();
  record_.stop.kill_at_ms = facts_.now_ms + facts_.kill_grace.count();
  effort_.interruptions = 0;
  go(Trigger::kReinitialize, Keep::kOrRefuse);
}

void Rules::on(const event::Commit& /*commit*/) {
  release_former(record_.resources.edit());
  record_.upgrade.edit().former_command.reset();
  record_.upgrade.edit().former_image.reset();
  on(event::EndProbation{});
  keep(Keep::kOrRefuse);
}

void Rules::on(const event::EndProbation& /*end*/) {
  if (record_.upgrade) record_.upgrade.edit().probation_ends_ms = 0;
}

void Rules::return_to_former(bool fully_swapped) {
  link_former(record_, container_.terms, fully_swapped);
  UpgradePart& part = record_.upgrade.edit();
  part.command = std::exchange(part.former_command, std::nullopt).value_or(part.command);
  if (auto image = std::exchange(part.former_image, std::nullopt)) record_.image.edit() = std::move(*image);
  part.probation_ms = part.probation_ends_ms = 0;
}

void Rules::undo_upgrade(const std::string& why, bool fully_swapped) {
  return_to_former(fully_swapped);
  record_.diagnose(record_.upgrade.edit().failure = "the upgrade was rolled back: " + why);
  swap_after({});
}

// Says whether the container goes on, with its new version or its former one.
bool Rules::restart_after(const Ending& ending) {
  if (record_.attempt.boot_id != facts_.boot_id) return false;
  const UpgradePart& part = *record_.upgrade;
  const bool failed_early = ending.exit_status != 0 && ending.time_ms < part.probation_ends_ms;
  if (!is(State::kReinitializing)) {
    if (!failed_early || !part.former_command || !next_state(record_.state, Trigger::kReinitialize))
      return false;
    undo_upgrade(
        text("the new version exited with status ", ending.exit_status, " within ", part.probation_ms, " ms"),
        true);
  } else if (part.restart == Restart::kStopping ||
             (ending.interrupted && ++effort_.interruptions < kMaxInterruptions)) {
    swap_after({});
  } else if (ending.may_pass) {
    effort_.waiting_for = "the node to be mended: " + ending.diagnostic;
    swap_after(kMendingTime);
  } else if (part.former_command) {
    undo_upgrade("the new version could not start: " + ending.diagnostic, true);
  } else {
    return false;
  }
  return true;
}

void Rules::swap_after(Milliseconds rest) {
  record_.upgrade.edit().restart = Restart::kSwapping;
  record_.attempt.pid = record_.attempt.monitor_pid = 0;
  record_.attempt.started_ms = 0;
  is(State::kReinitializing) ? keep(Keep::kIfPossible) : go(Trigger::kReinitialize);
  ++effort_.changes;  // what was being done to the old process is over
  effort_.links_swapped = false;
  effort_.rest = rest;
}

// The links are swapped through the helper's record, so the release comes after them. The start is a step of
// its own, since it happens only if it can be stored.
void Rules::pursue_swap() {
  if (!effort_.links_swapped) {
    effort_.busy = true;
    return emit(effect::SwapLinks{});
  }
  record_.attempt.released ? emit(effect::SetAlarm{}) : release();
}

// A rollback has nothing further to go back to, so it starts with the links that it could restore.
void Rules::on(const event::LinksSwapped& swapped) {
  effort_.busy = false;
  if (!record_.is_restarting(Restart::kSwapping)) return;
  if (!swapped.outcome && record_.upgrade->former_command)
    return undo_upgrade(swapped.outcome.error().message, false);
  if (!swapped.outcome && record_.upgrade->failure.empty())
    record_.diagnose(record_.upgrade.edit().failure =
                         "not every link was restored: " + swapped.outcome.error().message);
  // After a failure, a name may still lead to one of these.
  if (swapped.outcome && record_.resources)
    std::erase_if(record_.resources.edit().list,
                  [](const Resource& each) { return each.role == Role::kLeaving; });
  effort_.links_swapped = true;
  effort_.pursuing = 0;
}

void Rules::start_new_version() {
  UpgradePart& part = record_.upgrade.edit();
  part.restart = Restart::kStarting;
  part.swaps.clear();
  part.probation_ends_ms = part.probation_ms > 0 ? facts_.now_ms + part.probation_ms : 0;
  effort_.waiting_for.reset();
  launch(Keep::kOrWait);
}

}  // namespace bobbin::daemon
