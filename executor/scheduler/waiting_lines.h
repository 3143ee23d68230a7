// The claims that have been told to wait for room. Those of one line are served in order, and all wait behind
// an overdue one that does not fit. So a plan needs only the front of each line, however long it is.
#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "executor/scheduler/steady_claims.h"

namespace bobbin::scheduler {

template <class Key>
class WaitingLines {
 public:
  using Plan = typename SteadyClaims<Key>::Plan;

  // The claim is queued or paused, and the key is in no line.
  void add(const Key& key, const Claim& claim) {
    places_.emplace(key, std::pair(line_of(claim), claim.arrival));
    lines_[line_of(claim)].emplace(claim.arrival, key);
  }

  bool remove(const Key& key) {
    const auto removed = places_.extract(key);
    if (removed) lines_.at(removed.mapped().first).erase({removed.mapped().second, key});
    return !removed.empty();
  }

  size_t queued(ExecutionType type) const {
    size_t count = 0;
    for (const auto& [line, members] : lines_)
      count += std::get<ExecutionType>(line) == type && std::get<Phase>(line) == Phase::kQueued
                   ? members.size()
                   : 0;
    return count;
  }

  // Has `decide` plan for `listed`, and then for as much of each line as matters. `claim_of` gives a member's
  // present claim, or nothing if it is to be passed over.
  Plan plan(const Plan& listed, const auto& claim_of, const auto& decide) const {
    for (size_t most = 4;; most *= 4) {
      Plan longer = listed;
      std::vector<std::pair<size_t, size_t>> cut_short;  // ranges of `longer`
      for (const auto& [line, members] : lines_) {
        const size_t first = longer.keys.size();
        auto next = members.begin();
        for (; next != members.end() && longer.keys.size() - first < most; ++next) {
          const std::optional<Claim> claim = claim_of(next->second);
          if (!claim) continue;
          longer.keys.push_back(next->second);
          longer.claims.push_back(*claim);
        }
        if (next != members.end()) cut_short.emplace_back(first, longer.keys.size());
      }
      Plan made = decide(std::move(longer));
      if (std::ranges::all_of(cut_short, [&](const auto& range) { return is_blocked(made, range); }))
        return made;
    }
  }

 private:
  // The last two say whether it asks for memory, and for CPUs.
  using Line = std::tuple<ExecutionType, Phase, bool, bool>;

  static Line line_of(const Claim& claim) {
    return {claim.type, claim.phase, claim.request.memory > 0, claim.request.millicpus > 0};
  }

  static bool is_blocked(const Plan& made, std::pair<size_t, size_t> range) {
    for (size_t index = range.first; index < range.second; ++index) {
      if (made.claims[index].overdue && made.decisions[index].verdict == Verdict::kAwaitRoom) return true;
    }
    return false;
  }

  std::map<Line, std::set<std::pair<uint64_t, Key>>> lines_;  // by arrival
  std::map<Key, std::pair<Line, uint64_t>> places_;
};

}  // namespace bobbin::scheduler
