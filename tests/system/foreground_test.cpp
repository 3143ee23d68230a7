// `bobbin run` without -d: the job behaves as if the caller had started it.
#include <unistd.h>
#include <csignal>

#include "tests/system/harness/node.h"

namespace bobbin::test {
namespace {

TEST(foreground, job_has_the_callers_three_streams) {
  Process client(job({"/bin/sh", "-c", "read line; echo \"got $line\"; echo trouble >&2; cat"}));
  client.write_input("first\n");
  client.wait_for_output("got first\n");
  client.write_input(std::string("a\0b", 3));
  const Outcome outcome = client.finish();
  EXPECT_EQ(expect_ok(outcome), std::string("got first\na\0b", 13));
  EXPECT_EQ(outcome.err, "trouble\n");
}

TEST(foreground, a_pipeline_sees_all_output_and_then_its_end) {
  const std::string pipeline = "bobbin run --user alice -- head -c 5000000 /dev/zero | wc -c";
  EXPECT_EQ(expect_ok(run({{"sh", "-c", pipeline}})), "5000000\n");
}

TEST(foreground, job_ends_when_its_reader_has_gone) {
  EXPECT_EQ(expect_ok(run({{"sh", "-c", "bobbin run --user alice -- yes | head -n 1"}})), "y\n");
}

TEST(foreground, works_when_the_callers_streams_are_closed) {
  Command command = job({"/bin/sh", "-c", "exit 3"});
  command.prepare = [] { close_range(0, 2, 0); };
  expect_exit(run(command), 3);
}

TEST(foreground, exits_with_the_jobs_status) {
  for (const int status : {0, 1, 22, 24, 125, 127, 255}) {
    const Outcome outcome = run_shell("exit " + std::to_string(status));
    expect_exit(outcome, status);
    EXPECT_EQ(outcome.err, "");
  }
}

TEST(foreground, a_job_killed_by_a_signal_gives_128_plus_its_number) {
  for (const char* level : {"hadoop", "standard", "movable"}) {
    expect_exit(run_shell("kill -TERM $$; exit 1", {"--isolation", level}), 128 + SIGTERM);
    expect_exit(run_shell("kill -KILL $$", {"--isolation", level}), 128 + SIGKILL);
  }
}

TEST(foreground, a_command_that_is_not_found_gives_127) {
  for (const char* level : {"hadoop", "standard", "movable"}) {
    for (const char* command : {"/no/such/program", "no-such-program"}) {
      const Outcome outcome = run_job({command}, {"--isolation", level});
      expect_exit(outcome, 127);
      EXPECT_CONTAINS(outcome.err, command);
    }
  }
}

TEST(foreground, a_command_that_cannot_be_run_gives_126) {
  write_file(scratch("roots-own"), read_file(kProbe), 0700);
  for (const std::string& command : Words{"/etc/passwd", "/etc", scratch("roots-own")}) {
    const Outcome outcome = run_job({command});
    expect_exit(outcome, 126);
    EXPECT_CONTAINS(outcome.err, command);
  }
}

TEST(foreground, leaves_no_record) {
  expect_exit(run_shell("touch file; exit 3", {"--id", "once"}), 3);
  EXPECT_EQ(listed_ids(), Words{});
  expect_ok(run_job({"true"}, {"--id", "once"}));
}

TEST(foreground, signals_reach_the_job) {
  for (const char* level : {"hadoop", "standard"}) {
    Process client(job({kProbe, "trap"}, {"--isolation", level}));
    client.wait_for_output("ready\n");
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTERM}) {
      client.signal(signal);
      client.wait_for_output("caught " + std::to_string(signal) + "\n");
    }
    expect_exit(client.finish(), 7);
  }
}

TEST(foreground, an_interrupt_ends_a_job_that_has_no_handler) {
  Process client(job({kProbe, "idle"}));
  client.wait_for_output("ready\n");
  client.signal(SIGINT);
  expect_exit(client.finish(), 128 + SIGINT);
}

TEST(foreground, job_dies_with_the_client) {
  Process client(job({kProbe, "trap", "stubborn"}, {"--id", "tied"}));
  client.wait_for_output("ready\n");
  client.signal(SIGKILL);
  EVENTUALLY(!exists(cgroup_of("tied")));
  EVENTUALLY_EQ(listed_ids(), Words{});
}

TEST(foreground, job_dies_with_a_client_that_died_while_the_daemon_was_down) {
  Process client(job({kProbe, "idle"}, {"--id", "tied"}));
  client.wait_for_output("ready\n");
  client.signal(SIGSTOP);
  kill_and_wait(daemon_pid());
  client.signal(SIGKILL);
  client.finish();
  EVENTUALLY_EQ(listed_ids(), Words{});
  EXPECT(!exists(cgroup_of("tied")));
}

TEST(foreground, job_survives_a_daemon_restart) {
  Process client(job({"/bin/sh", "-c", "echo ready; read line; echo $line; exit 9"}));
  client.wait_for_output("ready\n");
  kill_and_wait(daemon_pid());
  EXPECT_EQ(listed_ids().size(), 1);
  client.write_input("still here\n");
  EXPECT_EQ(expect_exit(client.finish(), 9), "ready\nstill here\n");
  EVENTUALLY_EQ(listed_ids(), Words{});
}

TEST(foreground, signals_reach_the_job_after_a_daemon_restart) {
  Process client(job({kProbe, "trap"}));
  client.wait_for_output("ready\n");
  kill_and_wait(daemon_pid());
  client.signal(SIGTERM);
  expect_exit(client.finish(), 7);
}

TEST(foreground, status_reaches_a_client_that_was_slow_to_come_back) {
  const Gate gate;
  Process client(job({kProbe, "gate", gate.path(), "9"}, {"--id", "slow"}));
  client.wait_for_output("ready\n");
  client.signal(SIGSTOP);
  kill_and_wait(daemon_pid());
  gate.open();
  daemon_pid();
  EVENTUALLY(!exists(cgroup_of("slow")));
  client.signal(SIGCONT);
  expect_exit(client.finish(), 9);
}

}  // namespace
}  // namespace bobbin::test
