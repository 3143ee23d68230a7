// step(), through seeded lives with requests, faults, a full disk and crashes of the daemon.
#include "tests/unit/fake_node.h"

namespace bobbin::test {
namespace {

constexpr uint64_t kLives = 1500;

FakeNode live(uint64_t seed) {
  FakeNode node(seed);
  for (uint64_t turn = 0; turn < 10 + seed % 120; ++turn) node.take_a_turn();
  node.settle();
  return node;
}

TEST(life, a_job_runs_once_and_its_status_is_never_lost) {
  for (uint64_t seed = 1; seed <= kLives; ++seed) {
    const Note note(text("seed ", seed));
    FakeNode node = live(seed);
    // A new version that fails is rolled back, and the former one must then end too.
    for (int version = 0; version < 2; ++version) {
      node.end_job(42);
      node.settle();
    }
    const daemon::Record& stored = node.stored();
    EXPECT_EQ(stored.state, State::kComplete);
    EXPECT_LE(node.runs(), node.runs_allowed());
    EXPECT_EQ(stored.starts, static_cast<uint32_t>(node.runs()));
    EXPECT(stored.attempt.released && !node.has_cgroup() && !node.has_process());
    if (node.runs() == 0) EXPECT(stored.stop.ordered_ms != 0 || stored.exit.refusal);
    if (stored.has_started())
      EXPECT_EQ(std::optional(stored.exit.status),
                stored.stop.status ? stored.stop.status : node.last_status());
  }
}

TEST(life, the_kernel_comes_to_match_the_record) {
  for (uint64_t seed = 1; seed <= kLives; ++seed) {
    const Note note(text("seed ", seed));
    const FakeNode node = live(seed);
    const State state = node.record().state;
    EXPECT(state == State::kRunning || state == State::kPaused || state == State::kComplete);
    EXPECT_EQ(node.has_process(), state != State::kComplete);
    EXPECT_EQ(node.is_frozen(), state == State::kPaused);
    EXPECT_EQ(node.record().pause.by.has_value(), state == State::kPaused);
  }
}

// The others need a feature, or another node.
TEST(life, the_lives_take_every_transition_of_a_job_that_has_its_files) {
  std::set<std::pair<State, State>> taken;
  for (uint64_t seed = 1; seed <= kLives; ++seed) taken.merge(std::set(live(seed).transitions()));
  for (const auto& [from, trigger, to] : kTransitions) {
    const auto needs_more = [](State state) {
      return state == State::kLocalizing || state == State::kPreparing || state == State::kCheckpointed;
    };
    const bool arrives = trigger == Trigger::kRestore ||
                         (from == State::kQueued && to == State::kRelocating) ||
                         (from == State::kRelocating && to == State::kStarting);
    const Note note(text(name_of(from), " to ", name_of(to)));
    if (!needs_more(from) && !needs_more(to) && !arrives) EXPECT(taken.contains({from, to}));
  }
}

}  // namespace
}  // namespace bobbin::test
