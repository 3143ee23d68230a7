// A detached container, from `run -d` to `rm`.
#include <unistd.h>
#include <csignal>

#include "tests/system/harness/node.h"

namespace bobbin::test {
namespace {

TEST(lifecycle, status_describes_a_running_container) {
  start("job", {"/bin/sh", "-c", "pwd; exec sleep infinity"});
  const Json status = status_of("job");
  EXPECT_EQ(status["id"].text(), "job");
  EXPECT_EQ(status["user"].text(), "alice");
  EXPECT_EQ(status["state"].text(), "RUNNING");
  EXPECT_EQ(status["exit_status"].number(), -1000);
  EXPECT_EQ(status["diagnostics"].text(), "");
  EXPECT_EQ(status["execution_type"].text(), "GUARANTEED");
  EXPECT_EQ(status["isolation"].text(), "standard");
  EXPECT_EQ(status["command"].items().at(1).text(), "-c");
  EXPECT_EQ(status["cgroup"].text(), cgroup_of("job"));
  EXPECT_EQ(status["localization"].items().size(), 0);
  EXPECT_CONTAINS(read_file(proc(status["pid"].number(), "cgroup")), "/containers/c-job\n");
  EVENTUALLY_EQ(read_file(status["log_dir"].text() + "/stdout"), status["work_dir"].text() + "\n");
}

TEST(lifecycle, ps_and_status_are_readable_without_json) {
  start_probe("job-one", {"idle"});
  for (const Words& arguments : {Words{"ps"}, Words{"status", "job-one"}}) {
    const std::string text = expect_ok(cli(arguments));
    for (const char* word : {"job-one", "alice", "RUNNING"}) EXPECT_CONTAINS(text, word);
  }
}

TEST(lifecycle, a_container_without_an_id_is_given_a_new_one) {
  const std::string first = expect_ok(run_job({"true"}, {"-d"}));
  const std::string second = expect_ok(run_job({"true"}, {"-d"}));
  EXPECT_NE(first, second);
  EXPECT_EQ(listed_ids(), sorted(split(first + second)));
}

TEST(lifecycle, wait_gives_the_jobs_status_to_every_waiter_and_again_later) {
  const Gate gate;
  start_probe("job", {"gate", gate.path(), "42"});
  Process first({{"bobbin", "wait", "job"}});
  Process second({{"bobbin", "wait", "job"}});
  gate.open();
  expect_exit(first.finish(), 42);
  expect_exit(second.finish(), 42);
  EXPECT_EQ(exit_status_of("job"), 42);
}

TEST(lifecycle, statuses_22_and_24_stay_visible_and_the_node_carries_on) {
  start("a", {"/bin/sh", "-c", "exit 22"});
  start("b", {"/bin/sh", "-c", "exit 24"});
  EXPECT_EQ(exit_status_of("a"), 22);
  EXPECT_EQ(exit_status_of("b"), 24);
  expect_ok(run_job({"true"}));
}

TEST(lifecycle, a_detached_command_that_is_not_found_is_reported) {
  const Outcome outcome = run_job({"/no/such/program"}, {"-d", "--id", "job"});
  expect_exit(outcome, 127);
  EXPECT_CONTAINS(outcome.err, "/no/such/program");
}

TEST(lifecycle, logs_gives_each_stream_back) {
  start("job", {"/bin/sh", "-c", "echo out; echo err >&2; cat"});
  EXPECT_EQ(exit_status_of("job"), 0);
  const Outcome logs = cli({"logs", "job"});
  EXPECT_EQ(expect_ok(logs), "out\n");
  EXPECT_EQ(logs.err, "err\n");
}

TEST(lifecycle, logs_follows_until_the_job_ends) {
  const Gate gate;
  start("job", {"/bin/sh", "-c", "echo before; flock -s " + gate.path() + " seq 50000"});
  Process follower({{"bobbin", "logs", "job", "-f"}});
  follower.wait_for_output("before\n");
  gate.open();
  EXPECT_EQ(expect_ok(follower.finish()), "before\n" + expect_ok(run({{"seq", "50000"}})));
}

TEST(lifecycle, a_detached_job_outlives_its_callers_session_and_pipes) {
  const Gate gate;
  const std::string script = "flock -s " + gate.path() + " echo done; exit 6";
  // `cat` ends only when nothing holds the pipe any more.
  const std::string launch =
      "bobbin run -d --id job --user alice -- sh -c '" + script + "' 2>&1 | cat; kill -KILL 0";
  const Outcome caller = run({{"sh", "-c", launch}, kServiceUser, [] { must(setsid(), "setsid"); }});
  EXPECT_EQ(expect_exit(caller, 128 + SIGKILL), "job\n");
  gate.open();
  EXPECT_EQ(exit_status_of("job"), 6);
  EXPECT_EQ(stdout_of("job"), "done\n");
}

TEST(lifecycle, kill_sends_term_and_returns_when_the_job_has_ended) {
  start_probe("job", {"trap"});
  expect_ok(cli({"kill", "job"}));
  EXPECT_EQ(state_of("job"), "COMPLETE");
  EXPECT_EQ(exit_status_of("job"), 7);
  EXPECT_EQ(stdout_of("job"), "ready\ncaught 15\n");
}

TEST(lifecycle, kill_ends_a_job_that_ignores_term_after_the_grace_period) {
  configure_bobbin("kill.grace.ms=200");
  start_probe("job", {"trap", "stubborn"});
  expect_ok(cli({"kill", "job"}));
  EXPECT(!exists(cgroup_of("job")));
  EXPECT_EQ(exit_status_of("job"), 128 + SIGKILL);
}

TEST(lifecycle, kill_with_a_signal_sends_only_that_signal) {
  start_probe("job", {"trap"});
  std::string expected = "ready\n";
  for (const char* name : {"USR1", "SIGUSR1", "10"}) {
    expect_ok(cli({"kill", "job", "--signal", name}));
    expected += "caught 10\n";
    EVENTUALLY_EQ(stdout_of("job"), expected);
  }
  for (const char* name : {"NOSUCH", "999"}) expect_refusal(cli({"kill", "job", "--signal", name}), {name});
  EXPECT_EQ(state_of("job"), "RUNNING");
}

TEST(lifecycle, rm_refuses_a_running_container) {
  start_probe("job", {"idle"});
  expect_refusal(cli({"rm", "job"}), {"job"});
  EXPECT_EQ(state_of("job"), "RUNNING");
  EXPECT_EQ(stdout_of("job"), "ready\n");
}

TEST(lifecycle, rm_frees_the_id_and_the_directories) {
  start("job", {"/bin/sh", "-c", "touch old; echo old"});
  EXPECT_EQ(exit_status_of("job"), 0);
  const Json status = status_of("job");
  EXPECT(exists(status["work_dir"].text() + "/old"));
  expect_ok(cli({"rm", "job"}));
  EXPECT(!exists(status["work_dir"].text()));
  EXPECT(!exists(status["log_dir"].text()));
  start("job", {"/bin/sh", "-c", "test -e old || echo new"});
  EXPECT_EQ(exit_status_of("job"), 0);
  EXPECT_EQ(stdout_of("job"), "new\n");
}

TEST(lifecycle, events_tells_each_change_of_state_in_order) {
  daemon_pid();
  const Process events({{"bobbin", "events", "--json"}});
  // Nothing says that the stream is open but an event on it.
  EVENTUALLY(run_job({"true"}).status == 0 && !events.out().empty());
  start_probe("job", {"trap"}, {"--opportunistic"});
  for (const char* verb : {"pause", "resume", "kill"}) expect_ok(cli({verb, "job"}));
  events.wait_for_output(R"("exit_status":7)");
  std::string states;
  for (const std::string& line : split(events.out())) {
    const Json event = Json::parse(line);
    EXPECT(event.has("time"));
    EXPECT_EQ(event["user"].text(), "alice");
    if (event["id"].text() == "job") states += " " + event["state"].text();
  }
  EXPECT_CONTAINS(states, " STARTING RUNNING PAUSING PAUSED RESUMING RUNNING KILLING COMPLETE");
}

TEST(lifecycle, directories_can_be_configured) {
  make_directory(scratch("work"), kServiceUser);
  make_directory(scratch("logs"), kServiceUser);
  configure_bobbin("work.dir=" + scratch("work") + "\nlog.dir=" + scratch("logs"));
  start("job", {"pwd"});
  EXPECT_EQ(exit_status_of("job"), 0);
  EXPECT_EQ(read_file(scratch("logs/job/stdout")), scratch("work/job") + "\n");
  expect_ok(cli({"rm", "job"}));
  EXPECT_EQ(list_directory(scratch("work")) + list_directory(scratch("logs")), Words{});
}

}  // namespace
}  // namespace bobbin::test
