// bobbin explain, the history, and the daemon's log.
#include <unistd.h>

#include "tests/system/harness/scheduling.h"

namespace bobbin::test {
namespace {

Json explanation(const std::string& id) { return Json::parse(expect_ok(cli({"explain", id, "--json"}))); }
std::string summary(const std::string& id) { return explanation(id)["summary"].text(); }

std::string timeline(const std::string& id) {
  std::string lines;
  for (const Json& moment : explanation(id)["timeline"].items())
    lines += moment["state"].text() + ": " + moment["reason"].text() + "\n";
  return lines;
}

void run_and_forget(const std::string& id) {
  expect_exit(run_job({"sh", "-c", "kill -SEGV $$"}, {"--id", id}), 139);
  EVENTUALLY(!exists(state_path("work/" + id)) && explanation(id)["removed"].flag());
}

TEST(explain, says_why_a_container_waited_and_for_whom_it_was_paused) {
  configure_bobbin("capacity.cpus=1");
  submit("first", guaranteed("1"));
  submit("spare", opportunistic("1"));
  EXPECT_EQ(summary("spare"), "it waits for 1 CPU, held by other containers");
  end_job("first");
  EVENTUALLY_EQ(state_of("spare"), "RUNNING");
  submit("urgent", guaranteed("1"));
  EVENTUALLY_EQ(state_of("urgent"), "RUNNING");
  EXPECT_CONTAINS(summary("spare"), "it was preempted, to make room for urgent; it waits for 1 CPU");
  end_job("urgent");
  EVENTUALLY_EQ(state_of("spare"), "RUNNING");
  stop_daemon();
  const std::string lines = timeline("spare");
  EXPECT_CONTAINS(lines,
                  "QUEUED: it was accepted\nQUEUED: it waits for 1 CPU, held by other containers\n"
                  "QUEUED: there is room for it\nSTARTING");
  EXPECT_CONTAINS(lines, "PAUSING: it was preempted, to make room for urgent\nPAUSED");
  EXPECT_CONTAINS(expect_ok(cli({"explain", "spare"}, "alice")), "spare of alice is RUNNING\n");
  expect_refusal(cli({"explain", "spare"}, "bob"), {"no such container"});

  expect_ok(cli({"run", "--id", "bobs-own", "--user", "bob", "--cpus", "1", "--", "true"}));
  EXPECT_CONTAINS(timeline("spare"), "to make room for another user's container");
  EXPECT_LACKS(timeline("spare"), "bobs-own");
  EXPECT_CONTAINS(read_file(state_path("daemon/bobbind.log")), "container=spare for=bobs-own");
}

TEST(explain, says_why_a_container_died) {
  start("hog", {kProbe, "hog", "200"}, {"--memory", "16M"});
  exit_status_of("hog");
  EXPECT_CONTAINS(summary("hog"), "it ended with status 137 (SIGKILL): out of memory");
  start_probe("told", {"idle"}, {"--opportunistic"});
  for (const char* verb : {"pause", "resume"}) expect_ok(cli({verb, "told"}));
  expect_ok(cli({"kill", "told", "--signal", "USR1"}, kServiceUser));
  exit_status_of("told");
  for (const char* line :
       {"PAUSING: an operator paused it", "PAUSED: root asked for a resume",
        "RUNNING: the service account asked for signal 10\nCOMPLETE: it ended with status 138 (SIGUSR1)"})
    EXPECT_CONTAINS(timeline("told"), line);
}

TEST(explain, tells_an_upgrade_from_its_rollback) {
  start("job", {"sleep", "1000"});
  expect_exit(cli({"upgrade", "job", "--wait", "--", "sh", "-c", "exit 4"}), 125);
  EXPECT_CONTAINS(timeline("job"), "REINITIALIZING: an upgrade\n");
  EXPECT_CONTAINS(timeline("job"),
                  "REINITIALIZING: the upgrade was rolled back: the new version exited with status 4");
}

TEST(explain, remembers_the_last_containers_that_were_removed_and_no_more) {
  configure_bobbin("history.max=2");
  for (const char* id : {"old", "newer", "newest"}) run_and_forget(id);
  stop_daemon();
  expect_refusal(cli({"explain", "old"}), {"history.max"});
  EXPECT_CONTAINS(expect_ok(cli({"explain", "newer"}, "alice")),
                  "newer of alice was COMPLETE, and has been removed: it ended with status 139 (SIGSEGV)");
  expect_refusal(cli({"explain", "newer"}, "bob"), {"no such container"});
  run_and_forget("last");
  expect_refusal(cli({"explain", "newer"}), {"no such container"});
  configure_bobbin("history.max=1");
  expect_refusal(cli({"explain", "newest"}), {"no such container"});
  EXPECT_EQ(explanation("last")["exit_status"].number(), 139);
}

TEST(explain, a_long_timeline_keeps_its_start_and_its_end) {
  start("job", {"sleep", "1000"}, {"--opportunistic"});
  for (int round = 0; round < 12; ++round) {
    for (const char* verb : {"pause", "resume"}) expect_ok(cli({verb, "job"}));
  }
  const Json told = explanation("job");
  EXPECT_EQ(told["timeline"].items().size(), 48);
  EXPECT_EQ(told["left_out"].number(), 2 + 12 * 5 - 48);
  EXPECT_EQ(told["timeline"].items().front()["reason"].text(), "it was accepted");
  EXPECT_EQ(told["timeline"].items().back()["state"].text(), "RUNNING");
  EXPECT_CONTAINS(expect_ok(cli({"explain", "job"})), "14 lines are left out");
}

HOST_TEST(explain, a_database_from_before_timelines_opens_whole) {
  start("job", {"sleep", "1000"}, {"--opportunistic"});
  expect_ok(cli({"pause", "job"}));
  stop_daemon();
  const std::string age =
      "DROP TABLE history; UPDATE containers SET progress = "
      "json_set(json_remove(progress, '$.timeline', '$.moments_left_out'), '$.state', 'PAUSING')";
  expect_ok(
      run({{"python3", "-c", "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])",
            state_path("daemon/state.db"), age},
           kServiceUser}));
  const long daemon = daemon_pid();
  EVENTUALLY_EQ(state_of("job"), "PAUSED");
  EXPECT_EQ(timeline("job"), "PAUSED: \n");
  EXPECT_EQ(daemon_pid(), daemon);
  run_and_forget("gone");
}

TEST(daemon_log, has_a_line_of_fields_for_each_change_which_no_job_can_forge) {
  expect_exit(run_job({"x\" state=FORGED\nlevel=error"}, {"--id", "logged"}), 127);
  const Words lines = split(read_file(state_path("daemon/bobbind.log")));
  EXPECT(lines.back().starts_with("time=20"));
  EXPECT_CONTAINS(lines.back(),
                  R"( level=info container=logged user="alice" state=COMPLETE exit_status=127 msg=")");
  EXPECT_CONTAINS(lines.back(), R"(x\" state=FORGED)");
}

TEST(daemon_log, is_rotated_when_it_is_full) {
  const std::string log = state_path("daemon/bobbind.log");
  daemon_pid();
  must(truncate(log.c_str(), 8 << 20), "fill the log");
  expect_ok(run_job({"true"}, {"--id", "rotated"}));
  EXPECT_LE(stat_of(log).st_size, 4096);
  EXPECT_CONTAINS(read_file(log), "container=rotated");
  EXPECT_EQ(stat_of(log + ".1").st_size, 8 << 20);
  must(unlink((log + ".1").c_str()), "remove the older log");
}

TEST(job_logs, keep_the_holes_that_the_job_made) {
  start("job", {"sh", "-c", "truncate -s 100000 " + state_path("logs/job/stdout") + "; echo end"});
  exit_status_of("job");
  EXPECT(expect_ok(cli({"logs", "job"})) == std::string(100'000, '\0') + "end\n");
}

TEST(job_logs, lose_their_start_past_log_max_size_and_say_so) {
  configure_bobbin("log.max.size=64K");
  const Gate gate;
  start("job", {"sh", "-c", "seq 200000; echo short >&2; flock -s " + gate.path() + " echo last"});
  const std::string log = state_path("logs/job/stdout");
  EVENTUALLY(read_file(state_path("logs/job/stderr")) == "short\n" &&
             stat_of(log).st_blocks * 512 <= 64 << 10);
  gate.open();
  EXPECT_EQ(exit_status_of("job"), 0);
  const Outcome logs = cli({"logs", "job"});
  EXPECT(expect_ok(logs).ends_with("199999\n200000\nlast\n"));
  EXPECT_GE(logs.out.size(), 32 << 10);
  EXPECT(logs.out.find('\0') == std::string::npos);
  EXPECT_CONTAINS(logs.err, "bytes of stdout were dropped here (log.max.size, or a full disk)\nshort\n");
}

}  // namespace
}  // namespace bobbin::test
