// The two execution types, and `bobbin update`.
#include <set>

#include "tests/system/harness/scheduling.h"

namespace bobbin::test {
namespace {

Outcome update(const std::string& id, const Words& changes) { return cli(Words{"update", id} + changes); }

std::string setting(const std::string& id, const std::string& controller, const std::string& file) {
  return split(read_file(cgroup_of(id, controller) + "/" + file)).at(0);
}

long memory_limit(const std::string& id) {
  return std::stol(setting(id, "memory", is_hybrid() ? "memory.limit_in_bytes" : "memory.max"));
}

long cpu_quota(const std::string& id) {
  return std::stol(setting(id, "cpu", is_hybrid() ? "cpu.cfs_quota_us" : "cpu.max"));
}

bool yields_cpu(const std::string& id) {
  if (exists(cgroup_of(id, "cpu") + "/cpu.idle")) return setting(id, "cpu", "cpu.idle") == "1";
  return std::stol(setting(id, "cpu", is_hybrid() ? "cpu.shares" : "cpu.weight")) <= 2;
}

std::set<std::string> oom_scores(const std::string& id) {
  std::set<std::string> scores;
  for (const long pid : processes_in(cgroup_of(id))) scores.insert(read_file(proc(pid, "oom_score_adj")));
  return scores;
}

void expect_type(const std::string& id, const std::string& type) {
  const bool is_opportunistic = type == "OPPORTUNISTIC";
  EXPECT_EQ(status_of(id)["execution_type"].text(), type);
  // A job is given the CPU so that it can freeze quickly, and keeps it until it is thawed.
  if (!is_frozen(id)) EXPECT_EQ(yields_cpu(id), is_opportunistic);
  EXPECT_EQ(oom_scores(id),
            std::set<std::string>{is_opportunistic ? "1000\n" : read_file("/proc/self/oom_score_adj")});
}

TEST(update, an_opportunistic_job_yields_cpu_and_is_the_first_out_of_memory_victim) {
  for (const std::string level : {"hadoop", "standard"}) {
    start_probe("o-" + level, {"spawn", "3"}, {"--opportunistic", "--isolation", level});
    start_probe("g-" + level, {"spawn", "3"}, {"--isolation", level});
    expect_type("o-" + level, "OPPORTUNISTIC");
    expect_type("g-" + level, "GUARANTEED");
  }
}

TEST(update, a_promoted_job_is_no_longer_preempted) {
  configure_bobbin("capacity.cpus=1");
  start_probe("job", {"spawn", "3"}, opportunistic("1"));
  expect_ok(update("job", {"--guaranteed"}));
  kill_and_wait(daemon_pid());
  expect_type("job", "GUARANTEED");
  submit("g", guaranteed("1"));
  EXPECT_EQ(states(), "g:QUEUED job:RUNNING");
  expect_refusal(cli({"pause", "job"}), {"GUARANTEED"});
}

TEST(update, a_demoted_job_makes_way_for_a_queued_guaranteed_one) {
  configure_bobbin("capacity.cpus=1");
  start_probe("job", {"spawn", "3"}, guaranteed("1"));
  submit("g", guaranteed("1"));
  expect_ok(update("job", {"--opportunistic"}));
  EVENTUALLY_EQ(states(), "g:RUNNING job:PAUSED");
  end_job("g");
  EVENTUALLY_EQ(states(), "job:RUNNING");
  expect_type("job", "OPPORTUNISTIC");
}

TEST(update, promoting_a_queued_job_preempts_for_it) {
  configure_bobbin("capacity.cpus=1");
  submit("first", opportunistic("1"));
  submit("job", opportunistic("1"));
  expect_ok(update("job", {"--guaranteed"}));
  EVENTUALLY_EQ(states(), "first:PAUSED job:RUNNING");
  expect_type("job", "GUARANTEED");
}

TEST(update, promoting_a_preempted_job_resumes_it_at_anothers_cost) {
  configure_bobbin("capacity.cpus=2");
  submit("old", opportunistic("1"));
  submit("young", opportunistic("1"));
  submit("g", guaranteed("1"));
  expect_ok(update("young", {"--guaranteed"}));
  EXPECT_EQ(states(), "g:RUNNING old:PAUSED young:RUNNING");
  EXPECT(!is_frozen("young"));
  expect_type("young", "GUARANTEED");
  expect_refusal(update("old", {"--guaranteed"}), {"old", "no room"});
  expect_type("old", "OPPORTUNISTIC");
  end_job("g");
  EVENTUALLY_EQ(states(), "old:RUNNING young:RUNNING");
}

TEST(update, what_an_operator_paused_is_not_promoted) {
  submit("job", opportunistic("0.5"));
  expect_ok(cli({"pause", "job"}));
  expect_refusal(update("job", {"--guaranteed"}), {"resume it first"});
  EXPECT(is_frozen("job"));
  expect_type("job", "OPPORTUNISTIC");
}

TEST(update, limits_reach_the_kernel_and_those_not_named_stay) {
  submit("job", guaranteed("0.5", "64M") + Words{"--pids", "10"});
  expect_ok(update("job", {"--memory", "128M"}));
  EXPECT_EQ(memory_limit("job"), 128 * kMiB);
  EXPECT_EQ(cpu_quota("job"), 50'000);
  expect_ok(update("job", {"--cpus", "0.25", "--pids", "20"}));
  kill_and_wait(daemon_pid());
  EXPECT_EQ(memory_limit("job"), 128 * kMiB);
  EXPECT_EQ(cpu_quota("job"), 25'000);
  EXPECT_EQ(setting("job", "pids", "pids.max"), "20");
  const Json limits = status_of("job")["limits"];
  EXPECT_EQ(limits["memory_bytes"].number(), 128 * kMiB);
  EXPECT_EQ(limits["cpus"].real(), 0.25);
  EXPECT_EQ(limits["pids"].number(), 20);
}

TEST(update, a_job_can_use_the_memory_that_it_was_given) {
  const Gate gate;
  const std::string script = std::string(kProbe) + " gate " + gate.path() + " 0 >/dev/null; exec " + kLoad +
                             " random 48 " + gate.path();
  start("job", {"sh", "-c", script}, guaranteed("", "16M"));
  expect_ok(update("job", {"--memory", "96M"}));
  gate.open();
  expect_intact("job");
}

TEST(update, a_job_that_had_no_limit_is_counted_once_it_has_one) {
  configure_bobbin("capacity.cpus=1");
  submit("other", opportunistic("1"));
  submit("job", {});
  expect_ok(update("job", {"--cpus", "1"}));
  EXPECT_EQ(cpu_quota("job"), 100'000);
  EXPECT_EQ(states(), "job:RUNNING other:PAUSED");
}

TEST(update, growing_preempts_and_shrinking_gives_the_room_back) {
  configure_bobbin("capacity.cpus=2");
  submit("other", opportunistic("1"));
  submit("job", guaranteed("1"));
  expect_ok(update("job", {"--cpus", "2"}));
  EXPECT_EQ(states(), "job:RUNNING other:PAUSED");
  expect_ok(update("job", {"--cpus", "1"}));
  EVENTUALLY_EQ(states(), "job:RUNNING other:RUNNING");
}

TEST(update, growth_without_room_is_refused_and_changes_nothing) {
  configure_bobbin("capacity.cpus=3");
  submit("g", guaranteed("1"));
  submit("h", guaranteed("1"));
  submit("o", opportunistic("1"));
  expect_refusal(update("o", {"--cpus", "2"}), {"no room", "1 CPU"});
  expect_refusal(update("g", {"--cpus", "3"}), {"no room", "guaranteed"});
  expect_refusal(update("g", {"--cpus", "4"}), {"never fit"});
  EXPECT_EQ(states(), "g:RUNNING h:RUNNING o:RUNNING");
  for (const char* id : {"g", "o"}) EXPECT_EQ(cpu_quota(id), 100'000);
}

TEST(update, a_waiting_job_that_is_made_smaller_runs) {
  configure_bobbin("capacity.cpus=3");
  submit("paused", opportunistic("3"));
  submit("g", guaranteed("1"));
  submit("queued", opportunistic("3"));
  for (const char* id : {"paused", "queued"}) expect_ok(update(id, {"--cpus", "1"}));
  EVENTUALLY_EQ(states(), "g:RUNNING paused:RUNNING queued:RUNNING");
  for (const char* id : {"paused", "queued"}) EXPECT_EQ(cpu_quota(id), 100'000);
}

TEST(update, a_memory_limit_below_what_the_job_uses_is_refused) {
  const Gate gate;
  start_holding("job", "random", 32, gate, guaranteed("", "128M"));
  expect_refusal(update("job", {"--memory", "16M"}), {"job", "is using", "16 MiB"});
  EXPECT_EQ(memory_limit("job"), 128 * kMiB);
  expect_ok(update("job", {"--memory", "64M"}));
  gate.open();
  expect_intact("job");
}

TEST(update, bad_requests_are_refused) {
  submit("job", opportunistic("0.5"));
  expect_refusal(update("job", {}), {"nothing to change"});
  expect_refusal(update("job", {"--guaranteed", "--opportunistic"}), {"--guaranteed"});
  expect_refusal(update("job", {"--memory", "512"}), {"512M"});
  expect_refusal(update("absent", {"--cpus", "1"}), {"absent"});
  expect_refusal(cli({"update", "job", "--guaranteed"}, "alice"), {});
  expect_type("job", "OPPORTUNISTIC");
  end_job("job");
  expect_refusal(update("job", {"--cpus", "1"}), {"COMPLETE"});
}

}  // namespace
}  // namespace bobbin::test
