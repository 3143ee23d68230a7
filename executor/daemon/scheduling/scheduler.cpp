#include "executor/daemon/scheduling/scheduler.h"

#include "common/clock.h"

namespace bobbin::daemon {
namespace {

using scheduler::Claim;
using scheduler::Decision;
using scheduler::Phase;
using scheduler::Verdict;
using std::chrono::milliseconds;

constexpr milliseconds kPreemptionGrace{250};  // as long as a NodeManager gives
constexpr milliseconds kTick{100};             // while a deadline, or a step that failed, is outstanding
constexpr int64_t kStuckAfterMs = 2000;        // from KILL
constexpr int64_t kOverdueAfterMs = 5000;

bool is_steady(const Container& container) {
  return container.state() == State::kRunning && !container.record.pause.by && !container.update &&
         !container.record.moves->transit;
}

bool preempts(const Decision& decision) {
  return decision.verdict == Verdict::kPause || decision.verdict == Verdict::kKillByPolicy;
}

void say_for_whom(Driver& driver, const ContainerPtr& victim, const std::vector<ContainerPtr>& containers,
                  const std::vector<Decision>& decisions) {
  const auto first = std::ranges::find(decisions, Verdict::kAwaitPreemption, &Decision::verdict);
  if (first == decisions.end()) return;
  const Container& winner = *containers.at(first - decisions.begin());
  note_preemption(driver, victim, winner.id, winner.spec.user == victim->spec.user);
}

// No one waits for a job that is stuck in the kernel.
Claim current_claim(const Container& container) {
  Claim claim = claim_of(container);
  const Record& record = container.record;
  if (claim.phase == Phase::kLeaving &&
      now_ms() > std::max(record.stop.kill_at_ms, record.stop.ordered_ms) + kStuckAfterMs) {
    claim.phase = Phase::kStuck;
    claim.holds = {};
  }
  if (claim.phase == Phase::kQueued || claim.phase == Phase::kPaused)
    claim.overdue = now_ms() - std::max(record.created_ms, record.pause.asked_ms) > kOverdueAfterMs;
  return claim;
}

// A queued container whose client has yet to come back, or that another node is trying, keeps its place, but
// takes no room.
std::optional<Claim> listed_claim(const ContainerPtr& container) {
  if (container->state() == State::kQueued &&
      (container->lacks_attachments() || container->effort.is_offered))
    return std::nullopt;
  return current_claim(*container);
}

}  // namespace

void note_preemption(Driver& driver, const ContainerPtr& victim, const ContainerId& winner, bool same_user) {
  driver.edit<SchedulingPart>(victim).preempted_for = Preemptor{winner.str(), same_user};
  log_about(victim->id, "it is preempted", Level::kInfo, text(" for=", winner));
}

// The capacity may have been lowered since the container was accepted.
void Scheduler::recover(const ContainerPtr& container) {
  track(container);
  core_.loop.post([this, container] {
    const bool waits =
        container->record.is_waiting() || container->record.pause.by == api::PausedBy::kScheduler;
    const auto fits =
        waits && asks_for_room(*container) ? check_could_fit(container->spec.limits) : Result<>();
    if (!fits)
      core_.driver.tell(
          container, event::Kill{{},
                                 fits.error().message,
                                 container->record.has_started() ? kStatusPreempted : kStatusBobbinFailed});
    if (!is_scheduled(*container)) reconsider(container);
  });
}

Result<> Scheduler::check_could_fit(const api::Limits& limits) const {
  const auto capacity = core_.settings.policy.capacity;
  if (resources_of(limits).within(capacity)) return {};
  return fail(Cause::kInvalid, "it can never fit: it asks for ", describe(resources_of(limits)),
              ", and the node's capacity is ", describe(capacity), " (capacity.memory, capacity.cpus)");
}

// Each type has its own bound, so that a flood of opportunistic work cannot shut guaranteed work out.
Result<bool> Scheduler::has_room_for(const Container& container) const {
  if (!asks_for_room(container)) return true;
  TRY(check_could_fit(container.spec.limits));
  Plan listed = list_claimants();
  const ExecutionType type = container.spec.execution_type;
  const size_t queued = waiting_.queued(type) + std::ranges::count_if(listed.claims, [&](const Claim& each) {
                          return each.phase == Phase::kQueued && each.type == type;
                        });
  const size_t own = listed.claims.size();
  listed.keys.emplace_back();
  listed.claims.push_back(claim_of(container));
  const Verdict verdict = decide(listed).decisions[own].verdict;
  if (verdict != Verdict::kAwaitRoom || queued < core_.settings.max_queued) return verdict == Verdict::kAdmit;
  return fail(Cause::kState, "there is no room, and the queue is full: ", queued, " ",
              name_of(container.spec.execution_type), " containers are waiting (queue.max)");
}

bool Scheduler::would_fit(const Container& container) const {
  return !asks_for_room(container) ||
         (allocated() + resources_of(container.spec.limits)).within(core_.settings.policy.capacity);
}

void Scheduler::reconsider(const ContainerPtr& container) {
  track(container);
  if (is_scheduled(*container)) return plan_now();
  if (container->state() == State::kQueued) admit(container);
}

Result<> Scheduler::resume(const ContainerPtr& container) {
  const bool gave_up_its_room =
      container->state() == State::kPaused || container->record.pause.by == api::PausedBy::kScheduler ||
      (container->record.pause.by && (container->record.is_parked() || container->record.is_being_parked()));
  if (!is_scheduled(*container) || !gave_up_its_room || container->state() == State::kKilling)
    return core_.driver.request(container, event::Resume{});
  TRY(check_could_fit(container->spec.limits));
  core_.driver.tell(container, event::AwaitRoom{});
  track(container);
  plan_now();
  if (!container->record.pause.by) return {};
  return fail(Cause::kState,
              "there is no room for it now; it stays paused, and resumes by itself when it gets ",
              container->effort.waiting_for.value_or("room"));
}

scheduler::Resources Scheduler::allocated() const {
  scheduler::Resources total = steady_.holds() + core_.registry.census().allocated_by_yarn();
  for (const ContainerPtr& container : claimants_) total = total + claim_of(*container).holds;
  return total;
}

void Scheduler::track(const ContainerPtr& container) {
  const bool was_tracked =
      steady_.remove(container) || waiting_.remove(container) || claimants_.erase(container) > 0;
  pause_limits_.erase(container);
  if (is_scheduled(*container) && is_steady(*container)) {
    steady_.add(container, claim_of(*container));
    container->effort.waiting_for.reset();
  } else if (is_scheduled(*container)) {
    claimants_.insert(container);
  }
  if (was_tracked || is_scheduled(*container)) plan_soon();
}

void Scheduler::plan_soon() {
  if (std::exchange(planned_soon_, true)) return;
  core_.loop.post([this] {
    planned_soon_ = false;
    plan_now();
  });
}

void Scheduler::plan_now() {
  enforce_deadlines();
  const auto [containers, claims, decisions] = decide(list_claimants());
  for (size_t index = 0; index < containers.size(); ++index) {
    set_aside(containers[index], decisions[index]);
    if (preempts(decisions[index])) say_for_whom(core_.driver, containers[index], containers, decisions);
    carry_out(containers[index], claims[index], decisions[index]);
  }
  const bool timed = std::any_of(claims.begin(), claims.end(), [&](const Claim& each) {
    return each.phase == Phase::kPausing || each.phase == Phase::kLeaving;
  });
  core_.standby.need(Standby::For::kQueue, nullptr,
                     std::any_of(decisions.begin(), decisions.end(),
                                 [](const Decision& each) { return each.verdict == Verdict::kAwaitRoom; }));
  if (timed && !tick_.pending()) tick_ = Timer(core_.loop, kTick, [this] { plan_soon(); });
}

Scheduler::Plan Scheduler::list_claimants() const {
  Plan listed;
  for (const ContainerPtr& container : claimants_) {
    const auto claim = listed_claim(container);
    if (!claim) continue;
    listed.keys.push_back(container);
    listed.claims.push_back(*claim);
  }
  return listed;
}

Scheduler::Plan Scheduler::decide(const Plan& listed) const {
  return waiting_.plan(listed, listed_claim,
                       [&](Plan longer) { return steady_.plan(core_.settings.policy, std::move(longer)); });
}

// Until its next change, which tracks it anew, later plans need not list it.
void Scheduler::set_aside(const ContainerPtr& container, const Decision& decision) {
  if (container->record.pause.by == api::PausedBy::kScheduler && container->state() == State::kPaused &&
      core_.settings.longest_pause.count() > 0) {
    const milliseconds paused_for(now_ms() - container->record.pause.asked_ms);
    pause_limits_[container] =
        Timer(core_.loop, core_.settings.longest_pause - paused_for + milliseconds(1),
              [this, container] { core_.loop.post([this, container] { track(container); }); });
  }
  const Claim claim = claim_of(*container);
  const bool waits = decision.verdict == Verdict::kAwaitRoom && claim.phase <= Phase::kPaused;
  if ((!waits && claim.phase != Phase::kHeld) || claim.holds != scheduler::Resources{} || container->update ||
      container->record.moves->transit || claimants_.erase(container) == 0)
    return;
  if (waits) waiting_.add(container, claim);
}

void Scheduler::enforce_deadlines() {
  const Settings& settings = core_.settings;
  for (const ContainerPtr& container : std::vector(claimants_.begin(), claimants_.end())) {
    if (container->record.pause.by != api::PausedBy::kScheduler) continue;
    const milliseconds paused_for(now_ms() - container->record.pause.asked_ms);
    const bool starting =
        container->state() == State::kStarting || container->state() == State::kReinitializing;
    if (starting && paused_for > settings.pause_timeout) {
      preempt_by_killing(container, "it could not be paused, because it had not finished starting");
    } else if (container->state() == State::kPaused && settings.longest_pause.count() > 0 &&
               paused_for > settings.longest_pause) {
      preempt_by_killing(container, text("it was paused for longer than ", settings.longest_pause.count(),
                                         " ms (preemption.max.pause.ms)"));
    }
  }
}

void Scheduler::carry_out(const ContainerPtr& container, const Claim& claim, const Decision& decision) {
  switch (decision.verdict) {
    case Verdict::kLeaveAlone:
      return container->effort.waiting_for.reset();
    case Verdict::kAdmit:
      return admit(container);
    case Verdict::kPause:
      if (const auto asked = core_.driver.request(container, event::Pause{api::PausedBy::kScheduler}); !asked)
        preempt_by_killing(container, "it could not be paused: " + asked.error().message);
      return;
    case Verdict::kKillByPolicy:
      return preempt_by_killing(container, "a guaranteed container needed its room (preemption.policy=kill)");
    case Verdict::kAwaitPreemption:
    case Verdict::kAwaitRoom:
      return keep_waiting(container, claim, decision);
  }
}

void Scheduler::admit(const ContainerPtr& container) {
  if (container->effort.holds > 0) return;
  if (container->effort.waiting_for) Driver::note(*container, "there is room for it");
  container->effort.waiting_for.reset();
  container->effort.waits_for_room = false;
  if (container->state() == State::kQueued) return core_.driver.tell(container, event::Start{});
  const auto resumed = container->state() == State::kPaused || container->record.is_parked()
                           ? core_.driver.request(container, event::Resume{})
                           : Result<>();
  if (!resumed) tick_ = Timer(core_.loop, kTick, [this] { plan_soon(); });
  if (container->update && !container->update->admitted) updater_.hear_decision(container, resumed);
}

// An update does not queue: it is refused unless its room is free, or on its way.
void Scheduler::keep_waiting(const ContainerPtr& container, const Claim& claim, const Decision& decision) {
  const bool for_room = decision.verdict == Verdict::kAwaitRoom;
  if (for_room && container->update && !container->update->admitted) {
    return updater_.hear_decision(
        container, fail(Cause::kState, "there is no room: it lacks ", describe_wait(claim, decision)));
  }
  Driver::note_wait(*container, describe_wait(claim, decision));
  if (std::exchange(container->effort.waits_for_room, for_room) != for_room) wake_waiters(container);
}

// A frozen job gets no TERM: thawing it would bring back the very memory that is needed.
void Scheduler::preempt_by_killing(const ContainerPtr& container, const std::string& why) {
  const bool frozen = container->record.pause.by.has_value();
  core_.driver.tell(container, event::Kill{frozen ? milliseconds(0) : kPreemptionGrace, "preempted: " + why,
                                           kStatusPreempted});
}

}  // namespace bobbin::daemon
