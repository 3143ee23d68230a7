#include "executor/daemon/state/census.h"

#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

daemon::ContainerPtr counted(daemon::Census& census, std::string_view id, State state, pid_t pid) {
  auto container = std::make_shared<daemon::Container>(ok(ContainerId::parse(id)), api::Spec{});
  container->draft().state = state;
  container->draft().attempt.pid = pid;
  census.count(container);
  return container;
}

TEST(census, counts_each_container_once_as_it_last_was) {
  daemon::Census census;
  const auto first = counted(census, "first", State::kRunning, 7);
  const auto second = counted(census, "second", State::kRunning, 8);
  first->draft().state = State::kPaused;
  first->spec.execution_type = ExecutionType::kOpportunistic;
  census.count(first);
  EXPECT_EQ(census.in(State::kRunning, ExecutionType::kGuaranteed), 1);
  EXPECT_EQ(census.in(State::kPaused, ExecutionType::kOpportunistic), 1);
  EXPECT_EQ(census.total(), 2);
  second->draft().removing = true;
  census.count(second);
  EXPECT_EQ(census.total(), 1);
  for (const auto& each : {first, second, second}) census.strike(each);
  EXPECT_EQ(census.total(), 0);
  EXPECT_EQ(first.use_count() + second.use_count(), 2);
}

TEST(census, gives_a_pid_to_the_container_that_has_it_now) {
  daemon::Census census;
  const auto earlier = counted(census, "earlier", State::kComplete, 7);
  EXPECT(census.with_pid(7) == earlier);
  const auto running = counted(census, "running", State::kRunning, 7);
  counted(census, "another", State::kComplete, 7);
  EXPECT(census.with_pid(7) == running);
  running->draft().attempt.pid = 9;
  census.count(running);
  EXPECT(census.with_pid(9) == running);
  EXPECT(census.with_pid(7)->is_complete());
  EXPECT(census.with_pid(8) == nullptr);
}

TEST(census, finds_a_live_container_by_its_own_a_borrowed_or_the_engines_cgroup) {
  daemon::Census census;
  const auto job = counted(census, "job", State::kRunning, 7);
  counted(census, "job2", State::kRunning, 8);
  job->spec.nodemanager.emplace().cgroups = {"/sys/fs/cgroup/yarn/borrowed/", "/sys/fs/cgroup/cpu/borrowed"};
  job->draft().attempt.engine_cgroups = {"/sys/fs/cgroup/system.slice/docker-1.scope"};
  census.count(job);
  const auto names = {"c-job", "borrowed", "docker-1.scope"};
  for (const char* name : names) EXPECT(census.with_cgroup_named(name) == std::vector{job});
  EXPECT(census.with_cgroup_named("yarn").empty());
  job->draft().state = State::kComplete;
  census.count(job);
  for (const char* name : names) EXPECT(census.with_cgroup_named(name).empty());
}

}  // namespace
}  // namespace bobbin::test
