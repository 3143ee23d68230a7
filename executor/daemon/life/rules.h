// The inside of step(): a rule for each event.
#pragma once

#include "executor/daemon/life/step.h"

namespace bobbin::daemon {

class Rules {
 public:
  Rules(const Container& container, const Facts& facts)
      : container_(container), facts_(facts), next_{container.record, container.effort} {}

  Result<Next> apply(const event::Any& event) &&;

 private:
  // step.cpp
  void go(Trigger trigger, Keep keep = Keep::kIfPossible);
  void keep(Keep least) { next_.keep = std::max(next_.keep, least); }
  void emit(effect::Any effect) { next_.effects.push_back(std::move(effect)); }
  void refuse();
  bool is(State state) const { return record_.state == state; }

  // start_and_end.cpp
  void on(const event::Accept& accept);
  void on(const event::Recover& recover);
  void on(const event::Localize& localize);
  void on(const event::Localized& localized);
  void on(const event::Prepared& prepared);
  void on(const event::Hold& hold);
  void on(const event::HoldIsOver& over);
  void on(const event::Start& start);
  void on(const event::NotStored& failure);
  void on(const event::Began& began);
  void on(const event::Ready& ready);
  void on(const event::Ended& ended);
  void on(const event::Fail& failure);
  void on(const event::Released& released);
  void on(const event::ReleaseAgain& again);
  void on(const event::Diagnose& diagnose);
  void on(const event::Remove& remove);
  void number_attempt();
  void launch(Keep keep);
  void hold_back(const std::string& fault);
  void note_usage(const event::Ended& ended);
  void try_again(bool held_back);
  void go_back(Trigger trigger);
  void complete(const Ending& ending);
  void release();

  // pause_and_kill.cpp
  void on(const event::Pause& pause);
  void on(const event::Resume& resume);
  void on(const event::AwaitRoom& await);
  void on(const event::Kill& kill);
  void on(const event::Preempt& preempt);
  void on(const event::Answered& answered);
  void on(const event::Frozen& frozen);
  void on(const event::Alarm& alarm);
  void pursue();
  void pursue_stop();
  void give(Order order);
  void hasten_kill(int64_t kill_at_ms);
  void hear_thawed(const Result<>& thawed);
  void report_trouble(const char* action, const Error& error);

  // upgrade.cpp
  void on(const event::Upgrade& upgrade);
  void on(const event::RollBack& rollback);
  void on(const event::Commit& commit);
  void on(const event::EndProbation& end);
  void on(const event::LinksSwapped& swapped);
  void begin_restart(const std::string& token);
  void return_to_former(bool fully_swapped);
  void undo_upgrade(const std::string& why, bool fully_swapped);
  bool restart_after(const Ending& ending);
  void swap_after(Milliseconds rest);
  void pursue_swap();
  void start_new_version();

  // move.cpp
  void on(const event::Depart& depart);
  void on(const event::HoldStill& hold);
  void on(const event::Stay& stay);
  void on(const event::Revive& revive);
  void on(const event::Restore& restore);
  void on(const event::Shelve& shelve);
  bool end_for_a_move(const Ending& ending);

  const Container& container_;  // as it was before the step
  const Facts& facts_;
  Next next_;
  Record& record_ = next_.record;
  Effort& effort_ = next_.effort;
  std::optional<Trigger> trigger_;
  bool refused_ = false;
};

// How often a launch or a swap of links may be cut short by the death of its processes.
constexpr int kMaxInterruptions = 50;
constexpr Milliseconds kMendingTime{1000};  // between tries, for a fault of the node's

}  // namespace bobbin::daemon
