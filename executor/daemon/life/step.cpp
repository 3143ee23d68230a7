#include "executor/daemon/life/rules.h"
#include "executor/daemon/state/timeline.h"

namespace bobbin::daemon {

Result<Next> step(const Container& container, const event::Any& event, const Facts& facts) {
  return Rules(container, facts).apply(event);
}

// Whatever has happened, the kernel is then driven to match the record.
Result<Next> Rules::apply(const event::Any& event) && {
  std::visit([this](const auto& each) { on(each); }, event);
  if (refused_) return fail(Cause::kState, "the container is ", name_of(container_.state()));
  if (trigger_) note_transition(record_, effort_, *trigger_, facts_.now_ms);
  if (trigger_ == Trigger::kResume && record_.scheduling) record_.scheduling.edit().preempted_for.reset();
  pursue();
  return std::move(next_);
}

// A step makes at most one transition, so that everyone hears of each.
void Rules::go(Trigger trigger, Keep keep) {
  const auto state = next_state(record_.state, trigger);
  if (!state || trigger_) return refuse();
  record_.state = *state;
  trigger_ = trigger;
  next_.entered_state = true;
  ++effort_.changes;
  effort_.holding_still = false;
  effort_.rest = {};
  this->keep(keep);
}

void Rules::refuse() { refused_ = true; }

}  // namespace bobbin::daemon
