// Limits, statistics and running out of memory, on whichever kind of cgroups the host has.
#include <csignal>

#include "tests/system/harness/node.h"

namespace bobbin::test {
namespace {

constexpr long kMebibyte = 1L << 20;

Json usage_of(const std::string& id) { return status_of(id)["usage"]; }

TEST(limits, a_job_is_under_every_controller_on_unified_and_hybrid_hosts) {
  if (in_vm()) EXPECT(!is_hybrid());
  start_probe("job", {"idle"}, {"--memory", "64M", "--cpus", "1", "--pids", "10"});
  for (const char* controller : {"memory", "cpu", "pids"}) {
    const Note note(controller);
    EXPECT_EQ(processes_in(cgroup_of("job", controller)).size(), 2);  // The init and the job.
  }
}

TEST(limits, status_shows_the_limits_that_the_kernel_has) {
  start_probe("job", {"idle"}, {"--memory", "96M", "--cpus", "1.5", "--pids", "33"});
  const Json limits = status_of("job")["limits"];
  EXPECT_EQ(limits["memory_bytes"].number(), 96 * kMebibyte);
  EXPECT_EQ(limits["cpus"].real(), 1.5);
  EXPECT_EQ(limits["pids"].number(), 33);
  const std::string memory =
      cgroup_of("job", "memory") + (is_hybrid() ? "/memory.limit_in_bytes" : "/memory.max");
  EXPECT_EQ(std::stol(read_file(memory)), 96 * kMebibyte);
  EXPECT_EQ(read_file(cgroup_of("job", "pids") + "/pids.max"), "33\n");
  const std::string cpu = cgroup_of("job", "cpu");
  const Words share = split(read_file(cpu + "/cpu.max"), ' ') +
                      split(read_file(cpu + "/cpu.cfs_quota_us") + read_file(cpu + "/cpu.cfs_period_us"));
  EXPECT_EQ(std::stod(share.at(0)) / std::stod(share.at(1)), 1.5);
}

TEST(limits, a_busy_job_is_throttled) {
  start("job", {kProbe, "spin", "1000000"}, {"--cpus", "0.05"});
  EVENTUALLY(std::stol(field(read_file(cgroup_of("job", "cpu") + "/cpu.stat"), "nr_throttled")) > 0);
}

TEST(limits, a_job_cannot_have_more_processes_than_its_limit) {
  start_probe("job", {"spawn", "50"}, {"--pids", "10", "--isolation", "hadoop"});
  EXPECT_EQ(field(stdout_of("job"), "forked"), "8");  // one more copies its logs
  EXPECT_EQ(usage_of("job")["processes"].number(), 10);
  expect_ok(cli({"kill", "job"}));
}

TEST(limits, a_job_cannot_change_its_limits_or_leave_its_cgroup) {
  const std::string limit = cgroup_of("job", "pids") + "/pids.max";
  const std::string parent = cgroup_of("job") + "/../../monitors/cgroup.procs";
  const std::string script =
      "test -e " + limit + " && test -e " + parent + " && ! echo max >" + limit + " && ! echo $$ >" + parent;
  expect_ok(run_shell(script, {"--id", "job", "--pids", "10", "--isolation", "hadoop"}));
}

TEST(limits, a_limit_that_the_kernel_refuses_fails_the_launch) {
  expect_refusal(run_job({"touch", scratch("ran")}, {"--pids", "2000000000"}), {"pids"});
  EXPECT(!exists(scratch("ran")));
}

TEST(limits, usage_is_reported_without_any_limit) {
  start_probe("hog", {"hog", "32"});
  EXPECT_GE(usage_of("hog")["memory_bytes"].number(), 32 * kMebibyte);
  EXPECT_LE(usage_of("hog")["memory_bytes"].number(), 48 * kMebibyte);
  EXPECT_GE(usage_of("hog")["memory_peak_bytes"].number(), 32 * kMebibyte);
  start_probe("spinner", {"spin", "200"});
  EXPECT_GE(usage_of("spinner")["cpu_seconds"].real(), 0.19);
  EXPECT_LE(usage_of("spinner")["cpu_seconds"].real(), 10.0);
  EXPECT_LE(usage_of("spinner")["memory_bytes"].number(), 16 * kMebibyte);
}

TEST(limits, peak_usage_outlives_the_cgroup) {
  start_probe("job", {"hog", "32"}, {"--memory", "64M"});
  expect_ok(cli({"kill", "job"}));
  EXPECT(!exists(cgroup_of("job")));
  EXPECT_GE(usage_of("job")["memory_peak_bytes"].number(), 32 * kMebibyte);
}

void expect_out_of_memory(const std::string& id) {
  EXPECT_EQ(exit_status_of(id), 128 + SIGKILL);
  const Json status = status_of(id);
  EXPECT(status["oom_killed"].flag());
  for (const char* word : {"memory", "limit", "32", "peak"})
    EXPECT_CONTAINS(status["diagnostics"].text(), word);
  EXPECT_GE(status["usage"]["memory_peak_bytes"].number(), 30 * kMebibyte);
}

TEST(limits, a_job_killed_for_memory_says_so_with_limit_and_peak) {
  for (const char* level : {"hadoop", "standard"}) {
    start(level, {kProbe, "hog", "200"}, {"--memory", "32M", "--isolation", level});
    expect_out_of_memory(level);
  }
}

TEST(limits, a_foreground_job_killed_for_memory_says_so) {
  const Outcome outcome = run_job({kProbe, "hog", "200"}, {"--memory", "32M"});
  expect_exit(outcome, 128 + SIGKILL);
  EXPECT_CONTAINS(outcome.err, "memory");
}

TEST(limits, a_kill_for_memory_while_the_daemon_is_down_is_still_explained) {
  const Gate gate;
  start("job", {"/bin/sh", "-c", "flock -s " + gate.path() + " true; exec " + kProbe + " hog 200"},
        {"--memory", "32M"});
  const long monitor = status_of("job")["monitor_pid"].number();
  stop_daemon();
  gate.open();
  EVENTUALLY(!is_alive(monitor));
  expect_out_of_memory("job");
}

TEST(limits, an_ordinary_kill_is_not_blamed_on_memory) {
  start_probe("job", {"hog", "8"}, {"--memory", "32M"});
  expect_ok(cli({"kill", "job", "--signal", "KILL"}));
  EXPECT_EQ(exit_status_of("job"), 128 + SIGKILL);
  EXPECT(!status_of("job")["oom_killed"].flag());
  EXPECT_LACKS(status_of("job")["diagnostics"].text(), "memory");
}

}  // namespace
}  // namespace bobbin::test
