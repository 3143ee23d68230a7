// The planner: named examples, and a simulated node that an oracle watches.
#include <algorithm>
#include <functional>
#include <map>
#include <random>

#include "executor/scheduler/planner.h"
#include "tests/support/test.h"

namespace bobbin::test {
namespace {

using scheduler::Claim;
using scheduler::Phase;
using scheduler::Policy;
using scheduler::Preemption;
using scheduler::Resources;
using scheduler::Verdict;
using Claims = std::vector<Claim>;
using Verdicts = std::vector<Verdict>;
using enum Phase;
using enum Verdict;

constexpr Resources kNone;
constexpr ExecutionType kSure = ExecutionType::kGuaranteed;
constexpr ExecutionType kSpare = ExecutionType::kOpportunistic;

Verdicts verdicts_on(const Policy& policy, const Claims& claims) {
  Verdicts verdicts;
  for (const auto& decision : scheduler::plan(policy, claims)) verdicts.push_back(decision.verdict);
  return verdicts;
}

// ---- Examples: a node of 100 bytes, with the claims from the oldest to the youngest ----

Claim claim(ExecutionType type, Phase phase, int64_t memory) {
  const bool holds = phase == kActive || phase == kPausing || phase == kLeaving;
  return {0, 0, type, phase, {memory, 0}, {holds ? memory : 0, 0}};
}

Verdicts decide(Claims claims, Preemption preemption = Preemption::kPause) {
  uint64_t number = 0;
  for (Claim& each : claims) each.arrival = each.birth = ++number;
  return verdicts_on({{100, 0}, preemption}, claims);
}

TEST(scheduler, the_youngest_makes_way) {
  const Claims claims = {claim(kSpare, kActive, 50), claim(kSpare, kActive, 50), claim(kSure, kQueued, 40)};
  EXPECT_EQ(decide(claims), Verdicts{kLeaveAlone, kPause, kAwaitPreemption});
  EXPECT_EQ(decide(claims, Preemption::kKill), Verdicts{kLeaveAlone, kKillByPolicy, kAwaitPreemption});
}

TEST(scheduler, a_claim_that_is_overdue_lets_no_later_one_of_its_type_take_its_room) {
  for (const auto& [type, phase] : {std::pair{kSure, kQueued}, {kSpare, kQueued}, {kSpare, kPaused}}) {
    Claims claims = {claim(kSure, kActive, 30), claim(type, phase, 90), claim(type, kQueued, 30)};
    EXPECT_EQ(decide(claims), Verdicts{kLeaveAlone, kAwaitRoom, kAdmit});
    claims[1].overdue = true;
    EXPECT_EQ(decide(claims), Verdicts{kLeaveAlone, kAwaitRoom, kAwaitRoom});
  }
}

TEST(scheduler, a_young_job_is_spared_if_an_older_one_must_go_and_is_enough) {
  EXPECT_EQ(decide({claim(kSpare, kActive, 90), claim(kSpare, kActive, 10), claim(kSure, kQueued, 50)}),
            Verdicts{kPause, kLeaveAlone, kAwaitPreemption});
}

TEST(scheduler, no_one_is_preempted_for_a_job_that_would_still_not_fit) {
  EXPECT_EQ(decide({claim(kSure, kActive, 60), claim(kSpare, kActive, 40), claim(kSure, kQueued, 50)}),
            Verdicts{kLeaveAlone, kLeaveAlone, kAwaitRoom});
}

TEST(scheduler, room_on_its_way_is_neither_made_twice_nor_given_away) {
  EXPECT_EQ(decide({claim(kSpare, kActive, 30), claim(kSpare, kPausing, 50), claim(kSpare, kQueued, 20),
                    claim(kSure, kQueued, 70)}),
            Verdicts{kLeaveAlone, kLeaveAlone, kAwaitRoom, kAwaitPreemption});
}

TEST(scheduler, a_young_job_that_asks_for_more_is_still_the_first_victim) {
  Claim growing = claim(kSpare, kGrowing, 60);
  growing.holds = {50, 0};
  EXPECT_EQ(decide({claim(kSpare, kActive, 20), growing, claim(kSure, kQueued, 70)}),
            Verdicts{kLeaveAlone, kPause, kAwaitPreemption});
}

TEST(scheduler, a_paused_job_is_never_killed_for_a_request) {
  EXPECT_EQ(decide({claim(kSpare, kPaused, 80), claim(kSpare, kHeld, 80), claim(kSure, kQueued, 100)}),
            Verdicts{kAwaitRoom, kLeaveAlone, kAdmit});
}

// ---- The oracle. It judges a plan by trying other futures, and shares no code with the planner ----

bool is_sure(const Claim& each) { return each.type == kSure; }
bool waits(const Claim& each) {
  return each.phase == kQueued || each.phase == kPaused || each.phase == kGrowing;
}
bool runs(const Claim& each) { return each.phase == kActive || each.phase == kGrowing; }
bool in_flux(const Claim& each) { return each.phase == kPausing || each.phase == kLeaving; }
bool is_victim(Verdict verdict) { return verdict == kPause || verdict == kKillByPolicy; }

void grant(Claim& each) {
  each.phase = kActive;
  each.holds = each.request;
}

void vacate(Claim& each) { each.holds = kNone; }

Resources overdraft(const Policy& policy, const Claims& claims) {
  Resources sum;
  for (const Claim& each : claims) sum = sum + each.holds;
  return {std::max<int64_t>(0, sum.memory - policy.capacity.memory),
          std::max<int64_t>(0, sum.millicpus - policy.capacity.millicpus)};
}

class Oracle {
 public:
  Oracle(const Policy& policy, const Claims& claims, const Verdicts& verdicts)
      : policy_(policy), claims_(claims), verdicts_(verdicts) {}

  void judge() const {
    for (size_t job = 0; job < claims_.size(); ++job) {
      const Note note("the claim on line " + std::to_string(job + 1));
      check_rights(claims_[job], verdicts_[job]);
      if (waits(claims_[job])) is_sure(claims_[job]) ? check_sure_turn(job) : check_spare_turn(job);
      if (is_victim(verdicts_[job])) check_victim(job);
    }
    EXPECT(overdraft(policy_, outcome()) == overdraft(policy_, without_spare(outcome())));
  }

 private:
  using Filter = std::function<bool(size_t)>;

  void check_rights(const Claim& each, Verdict verdict) const {
    if (is_victim(verdict)) EXPECT(!is_sure(each) && runs(each));
    if (is_victim(verdict)) EXPECT_EQ(verdict == kPause, policy_.preemption == Preemption::kPause);
    if (verdict == kAdmit || verdict == kAwaitRoom || verdict == kAwaitPreemption) EXPECT(waits(each));
    if (verdict == kLeaveAlone) EXPECT(!waits(each));
  }

  [[nodiscard]] std::pair<int, uint64_t> turn_of(size_t job) const {
    const Claim& each = claims_[job];
    const std::map<Phase, int> spare_turns = {{kPaused, 1}, {kGrowing, 2}, {kQueued, 3}};
    return {is_sure(each) ? 0 : spare_turns.at(each.phase), each.arrival};
  }

  // The node as `job` finds it when its turn comes: now, or once all that is under way has gone well.
  [[nodiscard]] Claims now_at(size_t job) const {
    return edited(claims_, grant,
                  [&](size_t each) { return verdicts_[each] == kAdmit && turn_of(each) < turn_of(job); });
  }
  [[nodiscard]] Claims later_at(size_t job) const { return edited(settled(), grant, promised_before(job)); }
  [[nodiscard]] Filter promised_before(size_t job) const {
    return [this, job](size_t each) { return is_promised(each) && turn_of(each) < turn_of(job); };
  }

  [[nodiscard]] bool is_promised(size_t job) const {
    return verdicts_[job] == kAdmit || verdicts_[job] == kAwaitPreemption;
  }

  static Claims edited(Claims claims, void (*edit)(Claim&), const Filter& chosen) {
    for (size_t job = 0; job < claims.size(); ++job) {
      if (chosen(job)) edit(claims[job]);
    }
    return claims;
  }

  // A guaranteed job that is being killed has a grace period, so no one counts on its room.
  [[nodiscard]] Claims settled() const {
    return edited(claims_, vacate, [&](size_t job) {
      const Claim& each = claims_[job];
      const bool lingers = is_sure(each) && each.phase == kLeaving;
      return (in_flux(each) && !lingers) || is_victim(verdicts_[job]);
    });
  }

  [[nodiscard]] Claims outcome() const {
    return edited(settled(), grant, [&](size_t job) { return is_promised(job); });
  }

  [[nodiscard]] Claims outcome_sparing(size_t spared) const {
    Claims future =
        edited(settled(), grant, [&](size_t job) { return is_promised(job) && is_sure(claims_[job]); });
    future[spared] = claims_[spared];
    return future;
  }

  [[nodiscard]] Claims without_spare(const Claims& claims) const {
    return edited(claims, vacate,
                  [&](size_t job) { return !is_sure(claims_[job]) && claims_[job].phase != kStuck; });
  }

  // Only what the job adds to can keep it out.
  [[nodiscard]] bool fits(size_t job, Claims claims) const {
    const Resources added = claims_[job].request - claims_[job].holds;
    grant(claims[job]);
    const Resources over = overdraft(policy_, claims);
    return (added.memory == 0 || over.memory == 0) && (added.millicpus == 0 || over.millicpus == 0);
  }

  void check_sure_turn(size_t job) const {
    EXPECT_EQ(is_promised(job), fits(job, without_spare(later_at(job))));
    EXPECT_EQ(verdicts_[job] == kAdmit, is_promised(job) && fits(job, now_at(job)));
  }

  void check_spare_turn(size_t job) const {
    if (is_victim(verdicts_[job])) return;
    EXPECT_EQ(verdicts_[job] == kAdmit, fits(job, edited(claims_, grant, promised_before(job))));
  }

  // It could not have been spared, even at the cost of every younger job.
  void check_victim(size_t victim) const {
    const Claims future = edited(outcome_sparing(victim), vacate, [&](size_t job) {
      return !is_sure(claims_[job]) && runs(claims_[job]) && claims_[job].birth > claims_[victim].birth;
    });
    EXPECT(overdraft(policy_, future) != overdraft(policy_, outcome()));
  }

  const Policy& policy_;
  const Claims& claims_;
  const Verdicts& verdicts_;
};

// ---- The simulated node ----

std::string describe(const Policy& policy, const Claims& claims, const Verdicts& verdicts) {
  const auto both = [](Resources each) { return show(each.memory) + "/" + show(each.millicpus); };
  std::string text = "capacity " + both(policy.capacity);
  for (size_t job = 0; job < claims.size(); ++job) {
    const Claim& each = claims[job];
    text += std::string(is_sure(each) ? "\n    guaranteed" : "\n    opportunistic") + " phase " +
            show(each.phase) + " arrival " + show(each.arrival) + " birth " + show(each.birth) + " asks " +
            both(each.request) + " holds " + both(each.holds) + " verdict " + show(verdicts[job]);
  }
  return text;
}

class Node {
 public:
  Node(unsigned seed, std::map<Verdict, int>& seen) : random_(seed), seen_(seen) {
    policy_ = {{10 + up_to(30), 4 + up_to(8)}, one_in(4) ? Preemption::kKill : Preemption::kPause};
  }

  // The daemon may hear of several things before it plans.
  void live(int steps) {
    for (int step = 0; step < steps; ++step) {
      claims_.empty() || (claims_.size() < kMostJobs && one_in(3)) ? arrive() : disturb(any());
      if (one_in(50)) restart();
      if (one_in(20)) come_to_rest();
      if (!one_in(4)) plan();
    }
  }

  // With no more arrivals, and the operator's pauses lifted, everything ends.
  void drain() {
    for (size_t round = 0; !claims_.empty(); ++round) {
      EXPECT_LE(round, kMostJobs * 20);
      for (Claim& each : claims_) each.phase = each.phase == kHeld ? kPaused : each.phase;
      plan();

      const auto next =
          std::ranges::find_if(claims_, [](const Claim& each) { return in_flux(each) || !waits(each); });
      const Note note(describe(policy_, claims_, Verdicts(claims_.size())));
      EXPECT(next != claims_.end());
      advance(*next);
    }
  }

 private:
  static constexpr size_t kMostJobs = 9;

  int64_t up_to(int64_t most) { return static_cast<int64_t>(random_() % static_cast<uint64_t>(most + 1)); }
  bool one_in(int64_t count) { return up_to(count - 1) == 0; }
  Claim& any() { return claims_[random_() % claims_.size()]; }

  Resources any_request() {
    const int64_t share = 1 + up_to(2);
    const Resources request{up_to(policy_.capacity.memory / share),
                            up_to(policy_.capacity.millicpus / share)};
    return request == kNone ? any_request() : request;
  }

  void arrive() { claims_.push_back({++clock_, 0, one_in(3) ? kSure : kSpare, kQueued, any_request()}); }
  void remove(const Claim& each) { claims_.erase(claims_.begin() + (&each - claims_.data())); }

  void disturb(Claim& each) {
    if (one_in(25)) return remove(each);
    if (one_in(5)) return update(each);
    if (one_in(8)) return operate(each);
    advance(each);
  }

  // Though no job ends, the pausing stops, and no promise is left open.
  void come_to_rest() {
    for (size_t round = 0;; ++round) {
      EXPECT_LE(round, kMostJobs * 10);
      plan();
      const auto next = std::ranges::find_if(claims_, in_flux);
      if (next == claims_.end()) break;
      next->phase == kLeaving ? remove(*next) : freeze(*next);
    }
    EXPECT(overdraft(policy_, claims_) == kNone);
    EXPECT_EQ(std::ranges::count(verdicts_on(policy_, claims_), kAwaitPreemption), 0);
  }

  // What happens to a job by itself.
  void advance(Claim& each) {
    if (each.phase == kPausing) return one_in(8) ? kill(each) : freeze(each);

    if (each.phase == kLeaving && one_in(8)) return get_stuck(each);
    if (each.phase == kActive || each.phase == kLeaving || each.phase == kStuck) remove(each);
  }

  void freeze(Claim& each) {
    each.phase = !is_sure(each) && one_in(6) ? kHeld : kPaused;
    each.holds = kNone;
  }

  static void kill(Claim& each) { each.phase = kLeaving; }

  static void get_stuck(Claim& each) {
    each.phase = kStuck;
    each.holds = kNone;
  }

  void operate(Claim& each) {
    if (each.phase == kActive) return is_sure(each) || one_in(3) ? kill(each) : void(each.phase = kPausing);
    if (each.phase == kHeld) return void(each.phase = kPaused);
    if (each.phase == kPaused && !is_sure(each)) each.phase = kHeld;
  }

  void update(Claim& each) {
    if (each.phase != kQueued && each.phase != kPaused && each.phase != kActive) return;
    if (one_in(2)) return void(each.type = is_sure(each) ? kSpare : kSure);
    each.request = any_request();

    if (each.phase != kActive) return;
    if (each.request.within(each.holds)) return grant(each);
    each.request = {std::max(each.request.memory, each.holds.memory),
                    std::max(each.request.millicpus, each.holds.millicpus)};
    each.phase = kGrowing;
  }

  static void refuse_update(Claim& each) {
    if (each.phase == kPaused) each.type = kSpare;
    if (each.phase != kGrowing) return;
    each.request = each.holds;
    each.phase = kActive;
  }

  // A new daemon has the claims in another order, and has forgotten the updates.
  void restart() {
    const auto by_arrival = [&] {
      std::map<uint64_t, Verdict> verdicts;
      size_t job = 0;
      for (const Verdict verdict : verdicts_on(policy_, claims_)) verdicts[claims_[job++].arrival] = verdict;
      return verdicts;
    };
    const auto before = by_arrival();
    std::ranges::shuffle(claims_, random_);
    EXPECT_EQ(by_arrival(), before);
    for (Claim& each : claims_) refuse_update(each);
  }

  // The daemon plans again after each change that a plan made.
  void plan() {
    for (size_t round = 0; plan_once(); ++round) EXPECT_LE(round, kMostJobs);
  }

  bool plan_once() {
    const Verdicts verdicts = verdicts_on(policy_, claims_);
    const Claims before = claims_;
    const Note note(describe(policy_, before, verdicts));
    Oracle(policy_, before, verdicts).judge();
    for (size_t job = 0; job < claims_.size(); ++job) carry_out(claims_[job], verdicts[job]);
    EXPECT(overdraft(policy_, claims_) == kNone);
    const auto standing = [](const Claim& each) { return std::pair(each.phase, each.type); };
    return !std::ranges::equal(before, claims_, {}, standing, standing);
  }

  void carry_out(Claim& each, Verdict verdict) {
    ++seen_[verdict];
    if (verdict == kAdmit && each.phase == kQueued) each.birth = ++clock_;
    if (verdict == kAdmit) grant(each);
    if (verdict == kPause) each.phase = kPausing;
    if (verdict == kKillByPolicy) kill(each);
    if (verdict == kAwaitRoom) refuse_update(each);
  }

  std::mt19937 random_;
  std::map<Verdict, int>& seen_;
  Policy policy_;

  Claims claims_;
  uint64_t clock_ = 0;
};

TEST(scheduler, keeps_its_promises_whatever_happens_to_the_node) {
  constexpr unsigned kSeeds = 60;
  std::map<Verdict, int> seen;
  for (unsigned seed = 1; seed <= kSeeds; ++seed) {
    const Note note("seed " + std::to_string(seed));
    Node node(seed, seen);
    node.live(200);
    node.drain();
  }
  for (const Verdict verdict : {kAdmit, kPause, kKillByPolicy, kAwaitPreemption, kAwaitRoom})
    EXPECT_GE(seen[verdict], 50);
}

}  // namespace
}  // namespace bobbin::test
