#include "executor/scheduler/waiting_lines.h"

#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

using Lines = scheduler::WaitingLines<size_t>;

Lines::Plan plan_for(const std::vector<scheduler::Claim>& all, const scheduler::Policy& policy) {
  Lines lines;
  for (size_t key = 0; key < all.size(); ++key) lines.add(key, all[key]);
  return lines.plan(
      {}, [&](size_t key) { return std::optional(all[key]); },
      [&](Lines::Plan listed) {
        listed.decisions = scheduler::plan(policy, listed.claims);
        return listed;
      });
}

TEST(waiting_lines, admit_the_same_claims_as_a_plan_that_lists_them_all) {
  size_t admitted = 0;
  size_t left_out = 0;
  for (uint64_t seed = 1; seed <= 500; ++seed) {
    const Note note(text("seed ", seed));
    Random random(seed);
    std::vector<scheduler::Claim> all(random.below(200));
    for (size_t key = 0; key < all.size(); ++key) {
      all[key] = {
          .arrival = key,
          .type = random.below(4) == 0 ? ExecutionType::kGuaranteed : ExecutionType::kOpportunistic,
          .phase = random.below(2) == 0 ? scheduler::Phase::kQueued : scheduler::Phase::kPaused,
          .request = {static_cast<int64_t>(1 + random.below(9)), static_cast<int64_t>(1 + random.below(4))},
          .overdue = random.below(3) != 0};
    }
    const scheduler::Policy policy{
        {static_cast<int64_t>(random.below(400)), static_cast<int64_t>(random.below(200))}};
    const Lines::Plan plan = plan_for(all, policy);
    std::vector<bool> starts(all.size());
    for (size_t index = 0; index < plan.keys.size(); ++index)
      starts[plan.keys[index]] = plan.decisions[index].verdict == scheduler::Verdict::kAdmit;
    const auto one_by_one = scheduler::plan(policy, all);
    for (size_t key = 0; key < all.size(); ++key)
      EXPECT(starts[key] == (one_by_one[key].verdict == scheduler::Verdict::kAdmit));
    admitted += std::count(starts.begin(), starts.end(), true);
    left_out += all.size() - plan.keys.size();
  }
  EXPECT_GE(admitted, 1000);
  EXPECT_GE(left_out, 1000);
}

TEST(waiting_lines, of_thousands_only_the_front_is_listed) {
  std::vector<scheduler::Claim> all;
  for (uint64_t arrival = 0; arrival < 5000; ++arrival)
    all.push_back({.arrival = arrival, .request = {1, 0}, .overdue = true});
  EXPECT_LE(plan_for(all, {{10, 0}}).keys.size(), 16);
}

}  // namespace
}  // namespace bobbin::test
