#include "executor/scheduler/planner.h"

#include <algorithm>

namespace bobbin::scheduler {
namespace {

constexpr Resources kNothing;

bool is_guaranteed(const Claim& claim) { return claim.type == ExecutionType::kGuaranteed; }
bool is_running(const Claim& claim) {
  return claim.phase == Phase::kActive || claim.phase == Phase::kGrowing;
}
bool is_waiting(const Claim& claim) { return claim.phase <= Phase::kGrowing; }
bool is_passing(const Claim& claim) {
  return claim.phase == Phase::kPausing || claim.phase == Phase::kLeaving;
}

// Hopeful about whatever is under way. If the hope fails, the next plan sees that.
Resources holds_soon(const Claim& claim) { return is_passing(claim) ? kNothing : claim.holds; }

class Planner {
 public:
  Planner(const Policy& policy, const std::vector<Claim>& claims)
      : policy_(policy), claims_(claims), decisions_(claims.size()) {
    for (const Claim& claim : claims) {
      now_ = now_ + claim.holds;
      soon_ = soon_ + holds_soon(claim);
      if (is_guaranteed(claim) && claim.phase != Phase::kLeaving)
        guaranteed_ = guaranteed_ + holds_soon(claim);
      if (is_guaranteed(claim) && claim.phase == Phase::kLeaving) keep_until_gone(claim);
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
    return std::move(decisions_);
  }

 private:
  using Indexes = std::vector<size_t>;

  // A guaranteed container may take its whole grace period to end, and others should not wait on that if
  // opportunistic ones can make way instead.
  void keep_until_gone(const Claim& claim) {
    soon_ = soon_ + claim.holds;
    guaranteed_ = guaranteed_ + claim.holds;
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

  Indexes running_victims_youngest_first() const {
    Indexes found = undecided([](const Claim& each) { return !is_guaranteed(each) && is_running(each); });
    std::sort(found.begin(), found.end(),
              [&](size_t a, size_t b) { return claims_[a].birth > claims_[b].birth; });
    return found;
  }

  Resources excess(Resources load) const {
    const Resources over = load - policy_.capacity;
    return {std::max<int64_t>(0, over.memory), std::max<int64_t>(0, over.millicpus)};
  }

  // How far `load` would be over capacity with the claim's request in place of `own`, in what the claim adds
  // to.
  Resources lacking(Resources load, const Claim& claim, Resources own) const {
    const Resources over = excess(load - own + claim.request);
    return {claim.request.memory > claim.holds.memory ? over.memory : 0,
            claim.request.millicpus > claim.holds.millicpus ? over.millicpus : 0};
  }

  // A guaranteed claim competes only with its own kind. One that does not fit lets a smaller one pass, until
  // it is overdue.
  void reserve(size_t index) {
    const Claim& claim = claims_[index];
    if (const Resources short_by = lacking(guaranteed_, claim, holds_soon(claim)); short_by != kNothing) {
      decisions_[index] = {Verdict::kAwaitRoom, short_by};
      if (claim.overdue) guaranteed_ = guaranteed_ + claim.request;
      return;
    }
    guaranteed_ = guaranteed_ - holds_soon(claim) + claim.request;
    soon_ = soon_ - holds_soon(claim) + claim.request;
    const Resources short_by = lacking(now_, claim, claim.holds);
    decisions_[index] = {short_by == kNothing ? Verdict::kAdmit : Verdict::kAwaitPreemption, short_by};
    Resources& taken = short_by == kNothing ? now_ : promised_;
    taken = taken - claim.holds + claim.request;
  }

  // An opportunistic claim takes only room that is free now and reserved for no one.
  void offer(size_t index) {
    const Claim& claim = claims_[index];
    const Resources short_by = lacking(now_ + promised_, claim, claim.holds);
    decisions_[index] = {short_by == kNothing ? Verdict::kAdmit : Verdict::kAwaitRoom, short_by};
    if (short_by != kNothing && claim.overdue) promised_ = promised_ + claim.request;
    if (short_by != kNothing) return;
    now_ = now_ - claim.holds + claim.request;
    soon_ = soon_ - holds_soon(claim) + claim.request;
  }

  // Takes candidates in order until `load` fits, or is as near as they can bring it, and then gives back each
  // one that the later ones made unnecessary.
  Indexes fewest(const Indexes& candidates, Resources load) const {
    Resources without_all = load;
    for (const size_t index : candidates) without_all = without_all - holds_soon(claims_[index]);
    const Resources best = excess(without_all);
    Indexes taken;
    for (auto next = candidates.begin(); next != candidates.end() && excess(load) != best; ++next) {
      load = load - holds_soon(claims_[*next]);
      taken.push_back(*next);
    }
    Indexes needed;
    for (auto each = taken.rbegin(); each != taken.rend(); ++each) {
      const Resources spared = load + holds_soon(claims_[*each]);
      excess(spared) == best ? void(load = spared) : needed.push_back(*each);
    }
    return needed;
  }

  void make_room() {
    if (excess(soon_) == kNothing) return;
    for (const size_t index : fewest(running_victims_youngest_first(), soon_)) {
      decisions_[index].verdict =
          policy_.preemption == Preemption::kPause ? Verdict::kPause : Verdict::kKillByPolicy;
      soon_ = soon_ - holds_soon(claims_[index]);
    }
  }

  const Policy& policy_;
  const std::vector<Claim>& claims_;
  std::vector<Decision> decisions_;
  Resources now_;         // taken at this moment
  Resources promised_;    // to guaranteed claims that wait for a preemption, and to overdue ones
  Resources soon_;        // taken, or reserved, once what is under way has happened
  Resources guaranteed_;  // the part of that which no preemption can free
};

}  // namespace

std::vector<Decision> plan(const Policy& policy, const std::vector<Claim>& claims) {
  return Planner(policy, claims).run();
}

}  // namespace bobbin::scheduler
