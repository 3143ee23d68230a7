// What a job writes is kept, to the end.
#include <csignal>

#include "tests/system/harness/children.h"
#include "tests/system/harness/nodemanager.h"
#include "tests/system/harness/resources.h"
#include "tests/system/harness/selinux.h"

namespace bobbin::test {
namespace {

constexpr auto kLevels = std::array{"hadoop", "standard"};

TEST(job_output, opening_dev_stdout_again_keeps_the_log) {
  for (const char* level : {"hadoop", "standard", "movable"}) {
    start(level, {"sh", "-c", "echo a; echo b >/dev/stdout; seq 100000 >/dev/stderr; echo c"},
          {"--isolation", level});
    EXPECT_EQ(exit_status_of(level), 0);
    EXPECT_EQ(stdout_of(level), "a\nb\nc\n");
    EXPECT_EQ(split(cli({"logs", level}).err).size(), 100'000);
  }
}

TEST(job_output, a_child_that_opens_dev_stdout_again_keeps_its_log) {
  start_service();
  expect_ok(child("start", {"-n", "2", "--wait", "--", "sh", "-c",
                            "echo a; echo b >/dev/stdout; seq 100000 >/dev/stderr; echo c"}));
  for (const long id : {0, 1}) {
    EXPECT_EQ(output_of(id), "a\nb\nc\n");
    EXPECT_EQ(split(output_of(id, "stderr")).size(), 100'000);
  }
}

TEST(job_output, what_a_child_leaves_behind_may_finish_and_run_its_handler) {
  start_service();
  expect_ok(child("start", {"--wait", "--", "sh", "-c", "(sleep 0.1; echo finished) &"}));
  EXPECT_EQ(output_of(0), "finished\n");
  start_shells(1,
               "sh -c 'trap \"sleep 0.1; echo saved; exit\" TERM; echo up; while :; do sleep 0.05; done'; :");
  start_shells(1, "trap 'echo told; exit' TERM; (sleep 0.1; echo stopped) & kill -STOP $$");
  expect_ok(child("stop"));
  EXPECT_EQ(output_of(1) + output_of(2), "up\nsaved\nstopped\ntold\n");
}

TEST(job_output, an_interrupt_ends_a_service_though_a_childs_background_process_ignores_it) {
  start_service();
  start_shells(1, "sleep infinity & echo up; wait");
  expect_ok(cli({"kill", kServiceId, "--signal", "INT"}));
  EXPECT_EQ(exit_status_of(kServiceId), 128 + SIGINT);
}

TEST(job_output, a_memory_kill_in_a_child_that_succeeds_is_shown) {
  start_service();
  const Outcome ended = child("start", {"--memory", "32M", "--wait", "--", "sh", "-c",
                                        "dd if=/dev/zero of=/dev/null bs=100M count=1; true"});
  expect_ok(ended);
  EXPECT_CONTAINS(ended.err, "out of memory");
}

TEST(job_output, a_foreground_jobs_files_are_kept_if_it_wrote_any) {
  const Words run_it = {
      "run", "--user", "alice", "--id", "job", "--resource", "lib/x=" + source_file("x", "x"),
      "--",  "sh",     "-c"};
  EXPECT_EQ(cli(run_it + Words{"cat lib/x"}).err, "");
  EVENTUALLY_EQ(listed_ids(), Words{});
  EXPECT_CONTAINS(cli(run_it + Words{"echo result >lib/out"}).err, state_path("work/job"));
  stop_daemon();
  EXPECT_EQ(state_of("job"), "COMPLETE");
  EXPECT_EQ(read_file(in_work_dir("job", "lib/out")), "result\n");
  expect_ok(cli({"rm", "job"}));
  EXPECT_CONTAINS(cli(run_it + Words{"echo result >/tmp/out"}).err, state_path("tmp/job"));
  expect_ok(cli({"rm", "job"}));
  for (const std::string level : {"standard", "movable"}) {
    // Under SELinux /tmp is root's, so what is made there does not get the daemon's group.
    const char* empty = under_selinux() ? "mkdir -m 755 /tmp/empty" : "mkdir /tmp/empty";
    EXPECT_EQ(cli({"run", "--user", "alice", "--isolation", level, "--", "sh", "-c", empty}).err, "");
    for (const char* script : {"mkdir /tmp/d; echo x >/tmp/d/out", "echo x >$(mktemp -d)/out"}) {
      const Note note(level + ": " + script);
      EXPECT_CONTAINS(
          cli({"run", "--user", "alice", "--id", "job", "--isolation", level, "--", "sh", "-c", script}).err,
          state_path(""));
      expect_ok(cli({"rm", "job"}));
    }
  }
  EXPECT_EQ(run_shell("echo result >out").err, "");
  EVENTUALLY_EQ(list_directory(state_path("work")), Words{});
}

TEST(job_output, what_a_job_leaves_behind_may_finish_and_gets_term_before_kill) {
  for (const std::string level : kLevels) {
    const std::string file = scratch(level);
    expect_exit(run_shell("(sleep 0.1; echo finished >>" + file +
                              ") &\n"
                              "(trap 'echo told >>" +
                              file + "; exit' TERM; while :; do sleep 0.05; done) 2>/dev/null &\nexit 3",
                          {"--isolation", level}),
                3);
    EXPECT_EQ(sorted(split(read_file(file))), Words{"finished", "told"});
  }
}

TEST(job_output, a_shutdown_hook_has_as_long_as_its_nodemanager_gives) {
  const Gate gate;
  const YarnContainer container("(trap 'flock " + gate.path() +
                                " touch saved; exit' TERM; echo ready; sleep infinity & wait) &\n"
                                "trap 'exit 1' TERM; wait");
  Process launch(container.launch());
  launch.wait_for_output("ready");
  expect_ok(signal_pid(container.pid(), SIGTERM));
  EVENTUALLY(contains(run({{"sh", "-c", "cat " + state_path("daemon/status/*")}}).out, "\nleft\n"));
  gate.open();
  expect_exit(launch.finish(), 1);
  EXPECT(exists(container.work_dir + "/saved"));
}

// The NodeManager's memory check counts an orphan only if it has gone to the node's own reaper.
TEST(job_output, a_nodemanagers_job_has_orphans_and_sigpipe_as_under_hadoops_executor) {
  const YarnContainer container("(sleep infinity & echo $! >orphan); echo ready; exec sleep infinity");
  const Process launch(container.launch());
  launch.wait_for_output("ready");
  const long orphan = std::stol(read_file(container.work_dir + "/orphan"));
  EXPECT_NE(std::stol(proc_status(orphan, "PPid")), status_of(container.id)["monitor_pid"].number());
  EXPECT_NE(std::stoul(proc_status(container.pid(), "SigIgn"), nullptr, 16) & 1UL << (SIGPIPE - 1), 0);
}

TEST(job_output, a_stopped_job_runs_its_term_handler) {
  for (const char* level : kLevels) {
    start(level, {"sh", "-c", "trap 'exit 7' TERM; (sleep 0.1; echo stopped) & kill -STOP $$"},
          {"--isolation", level});
    EVENTUALLY_EQ(stdout_of(level), "stopped\n");
    expect_ok(cli({"kill", level}));
    EXPECT_EQ(exit_status_of(level), 7);
  }
}

TEST(job_output, several_jobs_are_told_to_end_before_any_is_waited_for) {
  configure_bobbin("kill.grace.ms=600000");
  for (const char* id : {"a", "b", "c"}) {
    start(id, {"sh", "-c", "trap '' TERM; echo ready; exec sleep infinity"});
    EVENTUALLY_EQ(stdout_of(id), "ready\n");
  }
  const Process killing({{"bobbin", "kill", "a", "b", "c"}});
  for (const char* id : {"a", "b", "c"}) EVENTUALLY_EQ(state_of(id), "KILLING");
}

HOST_TEST(job_output, a_log_leaves_room_on_its_disk) {
  stop_daemon();
  use_private_mounts();
  expect_ok(run({{"mount", "-t", "tmpfs", "-o", "size=16m", "none", state_path("logs")}}));
  expect_ok(cli({"setup"}));
  start("noisy", {"sh", "-c", "yes | head -c 40M; echo last"});
  EXPECT_EQ(exit_status_of("noisy"), 0);
  const Outcome logs = cli({"logs", "noisy"});
  EXPECT(logs.out.ends_with("y\nlast\n"));
  EXPECT_CONTAINS(logs.err, "were dropped");
  expect_ok(cli({"rm", "noisy"}));
  start_service();
  expect_ok(child("start", {"--wait", "--", "sh", "-c", "yes | head -c 40M; echo last"}));
  EXPECT(output_of(0).ends_with("y\nlast\n"));
  expect_ok(cli({"rm", "-f", kServiceId}));
}

TEST(job_output, a_missing_interpreter_is_named) {
  write_file(scratch("gone"), "#! /opt/gone/python -u\n", 0755);
  write_file(scratch("dos"), "#!/bin/sh\r\n", 0755);
  EXPECT_CONTAINS(run_job({scratch("gone")}).err, "interpreter '/opt/gone/python'");
  EXPECT_CONTAINS(run_job({"gone"}, {"--env", "PATH=" + scratch("")}).err, "interpreter '/opt/gone/python'");
  EXPECT_CONTAINS(run_job({scratch("dos")}).err, "CRLF");
  expect_ok(cli({"run", "-d", "--id", "service", "--user", "alice", "--service"}));
  EXPECT_CONTAINS(cli({"child", "start", "service", "--wait", "--", scratch("gone")}).err,
                  "/opt/gone/python");
}

TEST(job_output, a_memory_kill_shows_while_the_job_runs_on) {
  start("job", {"sh", "-c", "dd if=/dev/zero of=/dev/null bs=100M count=1; echo over; exec sleep infinity"},
        {"--memory", "32M"});
  EVENTUALLY_EQ(stdout_of("job"), "over\n");
  for (const char* command : {"status", "explain"})
    EXPECT_CONTAINS(expect_ok(cli({command, "job"})), "out of memory");
}

}  // namespace
}  // namespace bobbin::test
