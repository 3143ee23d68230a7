// The claims that simply run. They matter one by one only as victims, youngest first. Totals stand for the
// rest, so that a plan costs the same however many there are.
#pragma once

#include <map>
#include <set>

#include "executor/scheduler/planner.h"

namespace bobbin::scheduler {

template <class Key>
class SteadyClaims {
 public:
  // The three lists have one order: the claims that plan() was given, and then some of the crowd's.
  struct Plan {
    std::vector<Key> keys;
    std::vector<Claim> claims;
    std::vector<Decision> decisions;
  };

  // The claim is active, and the key is not in the crowd.
  void add(const Key& key, const Claim& claim) {
    claims_.emplace(key, claim);
    total_of(claim) = total_of(claim) + claim.holds;
    if (claim.type == ExecutionType::kOpportunistic) youngest_first_.emplace(claim.birth, key);
  }

  bool remove(const Key& key) {
    const auto removed = claims_.extract(key);
    if (!removed) return false;
    const Claim& claim = removed.mapped();
    total_of(claim) = total_of(claim) - claim.holds;
    youngest_first_.erase({claim.birth, key});
    return true;
  }

  Resources holds() const { return guaranteed_ + opportunistic_; }

  // Decides as if every claim were listed. While the planner would preempt the total, more are taken out of
  // it.
  Plan plan(const Policy& policy, Plan listed) const {
    Resources rest = opportunistic_;
    auto next = youngest_first_.begin();
    for (size_t more = 4;; more *= 4) {
      const bool all_listed = next == youngest_first_.end();
      auto claims = listed.claims;
      claims.push_back(total(ExecutionType::kGuaranteed, guaranteed_, 0));
      claims.push_back(total(ExecutionType::kOpportunistic, rest, all_listed ? 0 : next->first));
      listed.decisions = scheduler::plan(policy, claims);
      if (all_listed || listed.decisions.back().verdict == Verdict::kLeaveAlone) break;
      for (size_t taken = 0; taken < more && next != youngest_first_.end(); ++taken, ++next) {
        listed.keys.push_back(next->second);
        rest = rest - listed.claims.emplace_back(claims_.at(next->second)).holds;
      }
    }
    listed.decisions.resize(listed.claims.size());
    return listed;
  }

 private:
  static Claim total(ExecutionType type, Resources held, uint64_t birth) {
    return {0, birth, type, Phase::kActive, held, held};
  }
  Resources& total_of(const Claim& claim) {
    return claim.type == ExecutionType::kGuaranteed ? guaranteed_ : opportunistic_;
  }

  std::map<Key, Claim> claims_;
  std::set<std::pair<uint64_t, Key>, std::greater<>> youngest_first_;  // the opportunistic ones, by birth
  Resources guaranteed_;
  Resources opportunistic_;
};

}  // namespace bobbin::scheduler
