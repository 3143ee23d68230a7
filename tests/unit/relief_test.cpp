#include "executor/scheduler/relief.h"

#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

using scheduler::NodeMemory;
using scheduler::PausedJob;
using scheduler::Relief;
using scheduler::Swapping;
using Reliefs = std::vector<Relief>;
using enum Relief;
using enum Swapping;

PausedJob job(int64_t kept, Swapping swapping, int64_t swapped = 0) {
  return {0, false, kept, swapped, swapping};
}

// From the oldest to the youngest.
Reliefs decide(NodeMemory node, std::vector<PausedJob> jobs) {
  for (size_t index = 0; index < jobs.size(); ++index) jobs[index].birth = index;
  return scheduler::relieve(node, jobs);
}

TEST(relief, a_job_keeps_memory_that_no_one_wants) {
  EXPECT_EQ(decide({100, 100}, {job(500, kPossible), job(500, kExhausted)}), Reliefs{kNone, kNone});
}

TEST(relief, the_youngest_go_to_swap_for_memory_that_running_jobs_were_promised) {
  EXPECT_EQ(decide({100, 250}, {job(100, kPossible), job(100, kPossible), job(100, kPossible)}),
            Reliefs{kNone, kSwapOut, kSwapOut});
  EXPECT_EQ(decide({100, 200}, {job(100, kUnderWay), job(100, kPossible)}), Reliefs{kNone, kNone});
}

TEST(relief, no_job_is_ended_for_a_promise) {
  EXPECT_EQ(decide({0, 1000}, {job(500, kExhausted)}), Reliefs{kNone});
}

TEST(relief, a_node_that_is_short_ends_as_few_as_it_must_and_an_operators_last) {
  PausedJob held = job(100, kExhausted);
  held.by_operator = true;
  EXPECT_EQ(decide({-100, 0}, {job(100, kExhausted), job(100, kExhausted), held}),
            Reliefs{kNone, kEnd, kNone});
  EXPECT_EQ(decide({-101, 0}, {job(100, kExhausted), held}), Reliefs{kEnd, kEnd});
}

TEST(relief, no_job_is_ended_while_swap_may_help) {
  EXPECT_EQ(decide({-500, 0}, {job(100, kPossible), job(100, kExhausted)}), Reliefs{kSwapOut, kNone});
  EXPECT_EQ(decide({-500, 0}, {job(100, kUnderWay), job(100, kExhausted)}), Reliefs{kNone, kNone});
}

TEST(relief, a_job_that_is_in_swap_is_not_ended_for_its_page_tables) {
  EXPECT_EQ(decide({-500, 0}, {job(400, kExhausted, 600), job(4, kExhausted, 996)}), Reliefs{kEnd, kNone});
}

}  // namespace
}  // namespace bobbin::test
