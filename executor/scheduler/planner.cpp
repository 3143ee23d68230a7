#include "executor/scheduler/planner.h"

#include <algorithm>

namespace bobbin::scheduler {
namespace {

// An amount of the node that is taken, or that one claim would take or give back.
struct Load {
  Resources held;
  int64_t residue = 0;

  Load operator+(const Load& other) const { return {held + other.held, residue + other.residue}; }
  Load operator-(const Load& other) const { return {held - other.held, residue - other.residue}; }
};

constexpr Resources kNothing;

bool is_guaranteed(const Claim& claim) { return claim.type == ExecutionType::kGuaranteed; }
bool is_frozen(const Claim& claim) { return claim.phase == Phase::kPaused || claim.phase == Phase::kHeld; }
bool is_running(const Claim& claim) {
  return claim.phase == Phase::kActive || claim.phase == Phase::kGrowing;
}
bool is_waiting(const Claim& claim) { return claim.phase <= Phase::kGrowing; }
bool is_passing(const Claim& claim) {
  return claim.phase == Phase::kPausing || claim.phase == Phase::kLeaving || claim.settling;
}

Load load_now(const Claim& claim) { return {claim.holds, claim.residue}; }
// Hopeful about whatever is under way. If the hope fails, the next plan sees that.
Load load_soon(const Claim& claim) { return is_passing(claim) ? Load{} : load_now(claim); }

class Planner {
 public:
  Planner(const Policy& policy, const std::vector<Claim>& claims)
      : policy_(policy), claims_(claims), decisions_(claims.size()) {
    for (const Claim& claim : claims) {
      now_ = now_ + load_now(claim);
      soon_ = soon_ + load_soon(claim);
      if (is_guaranteed(claim) && claim.phase != Phase::kLeaving)
        guaranteed_ = guaranteed_ + load_soon(claim);
      if (is_guaranteed(claim) && claim.phase == Phase::kLeaving) keep_until_gone(claim);
      if (claim.phase == Phase::kStuck && !is_guaranteed(claim)) guaranteed_ = guaranteed_ + load_now(claim);
    }
  }

  std::vector<Decision> run() {
    for (const size_t index :
         by_arrival([](const Claim& each) { return is_guaranteed(each) && is_waiting(each); }))
      reserve(index);
    make_room();
    for (const Phase phase : {Phase::kPaused, Phase::kGrowing, Phase::kQueued}) {
      for (const size_t index :
           by_arrival([&](const Claim& each) { return !is_guaranteed(each) && each.phase == phase; }))
        offer(index);
    }
    break_deadlock();
    return std::move(decisions_);
  }

 private:
  using Indexes = std::vector<size_t>;

  // A guaranteed container may take its whole grace period to end, and others should not wait on that if
  // opportunistic ones can make way instead.
  void keep_until_gone(const Claim& claim) {
    soon_ = soon_ + load_now(claim);
    guaranteed_ = guaranteed_ + load_now(claim);
  }

  template <class Wanted>
  Indexes undecided(const Wanted& wanted) const {
    Indexes found;
    for (size_t index = 0; index < claims_.size(); ++index) {
      if (decisions_[index].verdict == Verdict::kLeaveAlone && wanted(claims_[index])) found.push_back(index);
    }
    return found;
  }

  template <class Wanted>
  Indexes by_arrival(const Wanted& wanted) const {
    Indexes found = undecided(wanted);
    std::sort(found.begin(), found.end(),
              [&](size_t a, size_t b) { return claims_[a].arrival < claims_[b].arrival; });
    return found;
  }

  // What an operator paused comes last.
  template <class Wanted>
  Indexes youngest_first(const Wanted& wanted) const {
    Indexes found = undecided([&](const Claim& each) { return !is_guaranteed(each) && wanted(each); });
    auto rank = [&](size_t index) {
      return std::pair(claims_[index].phase != Phase::kHeld, claims_[index].birth);
    };
    std::sort(found.begin(), found.end(), [&](size_t a, size_t b) { return rank(a) > rank(b); });
    return found;
  }

  Resources excess(const Load& load) const {
    const Resources counted =
        load.held + Resources{std::max<int64_t>(0, load.residue - policy_.residue_allowance), 0};
    const Resources over = counted - policy_.capacity;
    return {std::max<int64_t>(0, over.memory), std::max<int64_t>(0, over.millicpus)};
  }

  // How far `load` would be over capacity with the claim's request in place of `own`, in what the claim adds
  // to.
  Resources lacking(const Load& load, const Claim& claim, const Load& own) const {
    const Resources over = excess(load - own + Load{claim.request});
    return {claim.request.memory > claim.holds.memory ? over.memory : 0,
            claim.request.millicpus > claim.holds.millicpus ? over.millicpus : 0};
  }

  // A guaranteed claim competes only with its own kind. One that does not fit lets a smaller one pass.
  void reserve(size_t index) {
    const Claim& claim = claims_[index];
    if (const Resources short_by = lacking(guaranteed_, claim, load_soon(claim)); short_by != kNothing) {
      decisions_[index] = {Verdict::kAwaitRoom, short_by};
      return;
    }
    guaranteed_ = guaranteed_ - load_soon(claim) + Load{claim.request};
    soon_ = soon_ - load_soon(claim) + Load{claim.request};
    const Resources short_by = lacking(now_, claim, load_now(claim));
    decisions_[index] = {short_by == kNothing ? Verdict::kAdmit : Verdict::kAwaitPreemption, short_by};
    Load& taken = short_by == kNothing ? now_ : promised_;
    taken = taken - load_now(claim) + Load{claim.request};
  }

  // An opportunistic claim takes only room that is free now and reserved for no one. Were it to count on
  // memory that a pause may yet fail to free, two victims could take turns for ever.
  void offer(size_t index) {
    const Claim& claim = claims_[index];
    const Resources short_by = lacking(now_ + promised_, claim, load_now(claim));
    decisions_[index] = {short_by == kNothing ? Verdict::kAdmit : Verdict::kAwaitRoom, short_by};
    if (short_by != kNothing) return;
    now_ = now_ - load_now(claim) + Load{claim.request};
    soon_ = soon_ - load_soon(claim) + Load{claim.request};
  }

  // Takes candidates in order until `load` fits, or is as near as they can bring it, and then gives back each
  // one that the later ones made unnecessary.
  Indexes fewest(const Indexes& candidates, Load load) const {
    Load without_all = load;
    for (const size_t index : candidates) without_all = without_all - load_soon(claims_[index]);
    const Resources best = excess(without_all);
    Indexes taken;
    for (auto next = candidates.begin(); next != candidates.end() && excess(load) != best; ++next) {
      load = load - load_soon(claims_[*next]);
      taken.push_back(*next);
    }
    Indexes needed;
    for (auto each = taken.rbegin(); each != taken.rend(); ++each) {
      const Load spared = load + load_soon(claims_[*each]);
      excess(spared) == best ? void(load = spared) : needed.push_back(*each);
    }
    return needed;
  }

  void sentence(const Indexes& victims, Verdict verdict) {
    for (const size_t index : victims) {
      decisions_[index].verdict = verdict;
      soon_ = soon_ - load_soon(claims_[index]);
    }
  }

  // A paused job is killed for its memory only if preempting every running one would not be enough.
  void make_room() {
    if (excess(soon_) == kNothing) return;
    const Indexes running = youngest_first(is_running);
    Load without_running = soon_;
    for (const size_t index : running) without_running = without_running - load_soon(claims_[index]);
    sentence(fewest(youngest_first(is_frozen), without_running), Verdict::kKillForMemory);
    sentence(fewest(running, soon_),
             policy_.preemption == Preemption::kPause ? Verdict::kPause : Verdict::kKillByPolicy);
  }

  // With nothing running, paused jobs may each be kept from resuming by the memory that the others occupy.
  void break_deadlock() {
    Indexes paused;
    for (size_t index = 0; index < claims_.size(); ++index) {
      const Claim& claim = claims_[index];
      const Verdict verdict = decisions_[index].verdict;
      if (claim.holds != kNothing || is_passing(claim) ||
          (verdict != Verdict::kAwaitRoom && verdict != Verdict::kLeaveAlone))
        return;
      if (claim.phase == Phase::kPaused && !is_guaranteed(claim)) paused.push_back(index);
    }
    if (paused.size() < 2) return;
    std::sort(paused.begin(), paused.end(),
              [&](size_t a, size_t b) { return claims_[a].birth > claims_[b].birth; });
    const Claim& oldest = claims_[paused.back()];
    paused.pop_back();
    Load resumed = soon_ - load_soon(oldest) + Load{oldest.request};
    const Indexes victims = fewest(paused, resumed);
    for (const size_t index : victims) resumed = resumed - load_soon(claims_[index]);
    if (excess(resumed) == kNothing) sentence(victims, Verdict::kKillForMemory);
  }

  const Policy& policy_;
  const std::vector<Claim>& claims_;
  std::vector<Decision> decisions_;
  Load now_;         // taken at this moment
  Load promised_;    // to guaranteed claims that wait for a preemption
  Load soon_;        // taken, or reserved, once what is under way has happened
  Load guaranteed_;  // the part of that which no preemption can free
};

}  // namespace

std::vector<Decision> plan(const Policy& policy, const std::vector<Claim>& claims) {
  return Planner(policy, claims).run();
}

}  // namespace bobbin::scheduler
