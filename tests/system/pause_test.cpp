// Pausing and resuming opportunistic containers.
#include <fcntl.h>
#include <unistd.h>
#include <csignal>

#include "tests/system/harness/node.h"
#include "tests/system/harness/stuck_fifo.h"

namespace bobbin::test {
namespace {

size_t count_of(const std::string& id) { return split(stdout_of(id)).size(); }

void start_paused(const std::string& id, const Words& action, const Words& options = {}) {
  start_probe(id, action, Words{"--opportunistic"} + options);
  expect_ok(cli({"pause", id}));
}

TEST(pause, a_paused_job_stands_still_and_then_finishes_with_its_work_intact) {
  const Gate gate;
  start("job", {kProbe, "count", gate.path()}, {"--opportunistic"});
  start("clock", {kProbe, "count", gate.path()});
  EVENTUALLY(count_of("job") > 3);
  EXPECT_EQ(status_of("job")["execution_type"].text(), "OPPORTUNISTIC");
  expect_ok(cli({"pause", "job"}));
  EXPECT(is_frozen("job"));
  EXPECT_EQ(state_of("job"), "PAUSED");
  const size_t paused_at = count_of("job");
  const size_t clock = count_of("clock");
  EVENTUALLY(count_of("clock") > clock + 30);
  EXPECT_EQ(count_of("job"), paused_at);
  expect_ok(cli({"resume", "job"}));
  EXPECT(!is_frozen("job"));
  EXPECT_EQ(state_of("job"), "RUNNING");
  EVENTUALLY(count_of("job") > paused_at);
  gate.open();
  EXPECT_EQ(exit_status_of("job"), 0);
  EXPECT_EQ(stdout_of("job"), expect_ok(run({{"seq", std::to_string(count_of("job"))}})));
}

TEST(pause, works_again_and_again_at_every_level) {
  for (const char* level : {"hadoop", "standard", "movable"}) {
    start(level, {"/bin/sh", "-c", "while :; do sleep 0.01; done"},
          {"--opportunistic", "--isolation", level});
    for (int round = 0; round < 5; ++round) {
      expect_ok(cli({"pause", level}));
      EXPECT(is_frozen(level));
      expect_ok(cli({"resume", level}));
      EXPECT(!is_frozen(level));
    }
    expect_ok(cli({"kill", level}));
  }
}

TEST(pause, the_job_sees_no_signal) {
  const Gate gate;
  // A shell runs its traps as soon as the command that it is waiting for has ended.
  start("job",
        {"/bin/sh", "-c",
         "trap 'echo CONT' CONT; " + std::string(kProbe) + " gate " + gate.path() + " 0; echo end"},
        {"--opportunistic"});
  EVENTUALLY_EQ(stdout_of("job"), "ready\n");
  for (const char* verb : {"pause", "resume"}) expect_ok(cli({verb, "job"}));
  gate.open();
  EXPECT_EQ(exit_status_of("job"), 0);
  EXPECT_EQ(stdout_of("job"), "ready\nend\n");
}

TEST(pause, a_guaranteed_container_is_refused_and_runs_on) {
  start_probe("job", {"idle"});
  expect_refusal(cli({"pause", "job"}), {"job", "opportunistic"});
  EXPECT_EQ(state_of("job"), "RUNNING");
  EXPECT(!is_frozen("job"));
}

TEST(pause, a_finished_container_is_refused) {
  start("job", {"true"}, {"--opportunistic"});
  EXPECT_EQ(exit_status_of("job"), 0);
  for (const char* verb : {"pause", "resume"}) expect_refusal(cli({verb, "job"}), {"job", "COMPLETE"});
}

// A caller whose answer was lost must be able to ask again.
TEST(pause, asking_twice_changes_nothing) {
  start_paused("job", {"idle"});
  expect_ok(cli({"pause", "job"}));
  EXPECT(is_frozen("job"));
  for (int i = 0; i < 2; ++i) expect_ok(cli({"resume", "job"}));
  EXPECT(!is_frozen("job"));
  EXPECT_EQ(state_of("job"), "RUNNING");
}

TEST(pause, the_service_account_may_ask_and_the_owner_may_not) {
  start_probe("job", {"idle"}, {"--opportunistic"});
  expect_refusal(cli({"pause", "job"}, "alice"), {"permission denied"});
  EXPECT(!is_frozen("job"));
  expect_ok(cli({"pause", "job"}, kServiceUser));
  expect_refusal(cli({"resume", "job"}, "alice"), {"permission denied"});
  EXPECT_NE(run({{"sh", "-c", "echo 0 >" + cgroup_of("job") + "/cgroup.freeze"}, "alice"}).status, 0);
  EXPECT(is_frozen("job"));
  expect_ok(cli({"resume", "job"}, kServiceUser));
  EXPECT(!is_frozen("job"));
}

TEST(pause, a_paused_job_that_is_killed_runs_its_term_handler) {
  start_paused("job", {"trap"});
  expect_ok(cli({"kill", "job"}));
  EXPECT_EQ(exit_status_of("job"), 7);
  EXPECT_EQ(stdout_of("job"), "ready\ncaught 15\n");
}

TEST(pause, a_paused_job_that_is_sent_term_runs_its_handler) {
  for (const char* level : {"hadoop", "standard"}) {
    start_paused(level, {"trap"}, {"--isolation", level});
    expect_ok(cli({"kill", level, "--signal", "TERM"}));
    EXPECT_EQ(exit_status_of(level), 7);
  }
}

TEST(pause, a_paused_job_that_is_sent_kill_ends) {
  start_paused("job", {"trap"});
  expect_ok(cli({"kill", "job", "--signal", "KILL"}));
  EXPECT_EQ(exit_status_of("job"), 128 + SIGKILL);
  EXPECT_EQ(stdout_of("job"), "ready\n");
}

TEST(pause, another_signal_waits_for_the_resume) {
  start_paused("job", {"trap"});
  expect_ok(cli({"kill", "job", "--signal", "USR1"}));
  EXPECT_EQ(state_of("job"), "PAUSED");
  EXPECT(is_frozen("job"));
  expect_ok(cli({"resume", "job"}));
  EVENTUALLY_EQ(stdout_of("job"), "ready\ncaught 10\n");
}

TEST(pause, a_paused_job_killed_from_outside_is_seen_to_end) {
  start_paused("job", {"idle"});
  kill_and_wait(status_of("job")["pid"].number());
  EXPECT_EQ(exit_status_of("job"), 128 + SIGKILL);
}

TEST(pause, a_paused_job_stays_paused_across_a_restart_and_can_be_resumed_or_killed) {
  const Gate gate;
  start_paused("resumed", {"gate", gate.path(), "3"});
  start_paused("killed", {"trap"});
  gate.open();
  const long helper = helper_pid();
  kill_and_wait(daemon_pid());
  EVENTUALLY(!is_alive(helper));
  for (const char* id : {"resumed", "killed"}) {
    EXPECT_EQ(state_of(id), "PAUSED");
    EXPECT(is_frozen(id));
  }
  expect_ok(cli({"resume", "resumed"}));
  EXPECT_EQ(exit_status_of("resumed"), 3);
  expect_ok(cli({"kill", "killed"}));
  EXPECT_EQ(exit_status_of("killed"), 7);
}

class FrozenCgroup {
 public:
  explicit FrozenCgroup(const std::string& path) : control_(open_path(path + "/cgroup.freeze", O_WRONLY)) {
    must(write(control_.get(), "1", 1), "freeze " + path);
  }
  FrozenCgroup(const FrozenCgroup&) = delete;
  FrozenCgroup& operator=(const FrozenCgroup&) = delete;
  ~FrozenCgroup() { [[maybe_unused]] const ssize_t written = write(control_.get(), "0", 1); }

 private:
  Descriptor control_;
};

TEST(pause, a_launch_into_a_frozen_cgroup_is_refused_and_does_not_hang) {
  expect_ok(run_job({"true"}));
  {
    const FrozenCgroup frozen(unified_mount() + "/" + cgroup_parent() + "/containers");
    expect_refusal(run_job({"touch", scratch("ran")}), {"frozen"});
  }
  expect_ok(run_job({"true"}));
  EXPECT(!exists(scratch("ran")));
}

TEST(pause, a_freeze_that_does_not_finish_is_undone_and_reported) {
  configure_bobbin("pause.timeout.ms=300");
  const StuckFifo fifo;
  fifo.trap("job", {"--opportunistic"});
  expect_refusal(cli({"pause", "job"}), {"job", "300"});
  EXPECT_EQ(read_file(cgroup_of("job") + "/cgroup.freeze"), "0\n");
  EXPECT_EQ(state_of("job"), "RUNNING");
}

TEST(pause, a_slow_freeze_shows_as_pausing_and_holds_up_no_one_else) {
  configure_bobbin("pause.timeout.ms=600000");
  {
    const StuckFifo fifo;
    fifo.trap("job", {"--opportunistic"});
    const Process pauser({{"bobbin", "pause", "job"}});
    EVENTUALLY_EQ(state_of("job"), "PAUSING");
    start_paused("other", {"idle"});
    EXPECT_EQ(state_of("job"), "PAUSING");
  }
  EVENTUALLY_EQ(state_of("job"), "PAUSED");
  EXPECT(is_frozen("job"));
}

TEST(pause, a_daemon_killed_while_pausing_leaves_no_half_frozen_job) {
  configure_bobbin("pause.timeout.ms=600000");
  {
    const StuckFifo fifo;
    fifo.trap("job", {"--opportunistic"});
    const Process pauser({{"bobbin", "pause", "job"}});
    EVENTUALLY_EQ(read_file(cgroup_of("job") + "/cgroup.freeze"), "1\n");
    kill_and_wait(pauser.pid());
    kill_and_wait(daemon_pid());
    daemon_pid();
  }
  EVENTUALLY_EQ(state_of("job"), is_frozen("job") ? "PAUSED" : "RUNNING");
  EXPECT_EQ(read_file(cgroup_of("job") + "/cgroup.freeze"), state_of("job") == "PAUSED" ? "1\n" : "0\n");
}

}  // namespace
}  // namespace bobbin::test
