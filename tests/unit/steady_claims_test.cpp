#include "executor/scheduler/steady_claims.h"

#include <algorithm>

#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

using scheduler::Claim;
using scheduler::Phase;
using scheduler::Resources;
using scheduler::Verdict;
using SteadyClaims = scheduler::SteadyClaims<size_t>;

Claim running(uint64_t birth, ExecutionType type, Resources held) {
  return {birth, birth, type, Phase::kActive, held, held};
}

Claim any_claim(Random& random, uint64_t birth, bool steady) {
  const Resources request{static_cast<int64_t>(random.below(9)), static_cast<int64_t>(random.below(4))};
  Claim claim = running(
      birth, random.below(4) == 0 ? ExecutionType::kGuaranteed : ExecutionType::kOpportunistic, request);
  if (steady) return claim;
  claim.phase = static_cast<Phase>(random.below(static_cast<size_t>(Phase::kStuck) + 1));
  const bool frozen = claim.phase == Phase::kPaused || claim.phase == Phase::kHeld;
  if (frozen || claim.phase == Phase::kQueued) claim.holds = {};
  if (claim.phase == Phase::kGrowing) claim.request.memory += 3;
  if (claim.phase == Phase::kQueued) {
    claim.type = random.below(4) == 0 ? ExecutionType::kOpportunistic : ExecutionType::kGuaranteed;
    claim.request.memory *= static_cast<int64_t>(1 + random.below(20));
  }
  return claim;
}

// Room to spare, none, or less than is held.
scheduler::Policy any_policy(Random& random, Resources held) {
  auto near = [&](int64_t amount) {
    return std::max<int64_t>(0, amount - 10 + static_cast<int64_t>(random.below(21)));
  };
  return {random.below(2) == 0 ? held : Resources{near(held.memory), near(held.millicpus)},
          random.below(4) == 0 ? scheduler::Preemption::kKill : scheduler::Preemption::kPause};
}

TEST(steady_claims, changes_no_decision) {
  size_t victims = 0;
  for (uint64_t seed = 1; seed <= 1000; ++seed) {
    const Note note(text("seed ", seed));
    Random random(seed);
    SteadyClaims steady_claims;
    SteadyClaims::Plan others;
    std::vector<Claim> all;
    Resources held;
    for (size_t key = 0, count = random.below(80); key < count; ++key) {
      const bool steady = random.below(5) != 0;
      const Claim& claim = all.emplace_back(any_claim(random, key + 1, steady));
      held = held + claim.holds;
      if (steady) {
        steady_claims.add(key, claim);
      } else {
        others.keys.push_back(key);
        others.claims.push_back(claim);
      }
    }
    const scheduler::Policy policy = any_policy(random, held);
    const SteadyClaims::Plan plan = steady_claims.plan(policy, others);
    std::vector<scheduler::Decision> decisions(all.size());
    for (size_t index = 0; index < plan.keys.size(); ++index)
      decisions.at(plan.keys[index]) = plan.decisions.at(index);
    const auto one_by_one = scheduler::plan(policy, all);
    for (size_t key = 0; key < all.size(); ++key) {
      EXPECT_EQ(decisions[key].verdict, one_by_one[key].verdict);
      EXPECT_EQ(decisions[key].lacking.memory, one_by_one[key].lacking.memory);
      EXPECT_EQ(decisions[key].lacking.millicpus, one_by_one[key].lacking.millicpus);
    }
    victims += std::ranges::count(decisions, Verdict::kPause, &scheduler::Decision::verdict);
  }
  EXPECT_GE(victims, 1000);
}

TEST(steady_claims, of_thousands_gives_up_its_youngest_without_listing_the_rest) {
  constexpr int64_t kCount = 5000;
  SteadyClaims steady_claims;
  for (size_t key = 1; key <= kCount + 1; ++key)
    steady_claims.add(key, running(key, ExecutionType::kOpportunistic, {1, 0}));
  EXPECT(steady_claims.remove(kCount + 1));
  EXPECT(!steady_claims.remove(kCount + 1));
  EXPECT_EQ(steady_claims.holds().memory, kCount);
  const Claim urgent{kCount + 2, 0, ExecutionType::kGuaranteed, Phase::kQueued, {1, 0}};
  const SteadyClaims::Plan plan = steady_claims.plan({{kCount, 0}}, {{0}, {urgent}});
  EXPECT_LE(plan.keys.size(), 10);
  EXPECT_EQ(plan.keys.at(1), kCount);
  EXPECT_EQ(plan.decisions.at(1).verdict, Verdict::kPause);
}

}  // namespace
}  // namespace bobbin::test
