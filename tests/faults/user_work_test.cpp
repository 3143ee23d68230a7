// Faults in the operations that check a user, or hand work to one.
#include "tests/faults/sleeper.h"
#include "tests/system/harness/nodemanager.h"
#include "tests/system/harness/resources.h"
#include "tests/system/harness/scheduling.h"

namespace bobbin::test {
namespace {

// The daemon asks before it queues a job.
FAULT_TEST(check_user, "CheckUser") {
  configure_bobbin("capacity.cpus=1");
  sweep.each([](Trial& trial) {
    submit("first", guaranteed("1"));
    const bool queued =
        trial.succeeded(trial.run_armed(job({"id", "-un"}, {"-d", "--id", "job", "--cpus", "1"})));
    remove_job("first");
    if (!queued) return;
    EXPECT_EQ(exit_status_of("job"), 0);
    EXPECT_EQ(stdout_of("job"), "alice\n");
    remove_job();
  });
}

// Whatever a fault leaves half made, the next request completes.
FAULT_TEST(make_directories, "MakeDirectories") {
  sweep.each([](Trial& trial) {
    const Outcome outcome = trial.run_armed({{"bobbin", "run", "--user", "alice", "--resource",
                                              "in=" + source_file("in", "content"), "--", "cat", "in"}});
    if (trial.succeeded(outcome)) EXPECT_EQ(outcome.out, "content");
    EXPECT_EQ(expect_ok(read_resource(scratch("in"))), "content");
    const std::string own = state_path("cache/private/alice");
    trial.expect_same("the user's cache", {owner_and_mode(own)});
    EVENTUALLY((cli({"cache", "prune"}), cache_directories().empty()));
    expect_ok(run({{"rmdir", own}}));
    stop_daemon();
  });
}

void play_removal(Trial& trial) {
  start("job", {"sh", "-c", "mkdir made && echo content >made/file"});
  EXPECT_EQ(exit_status_of("job"), 0);
  if (!trial.succeeded(trial.run_armed({{"bobbin", "rm", "job"}}))) remove_job();
}

FAULT_TEST(start_of_a_worker_that_removes, "StartWorker") { sweep.each(play_removal); }
FAULT_TEST(worker_that_removes, "bobbin-worker") { sweep.kill_at_each(play_removal); }

// A delete that could not get rid of the mount says so, and the next one does.
FAULT_TEST(unmount, "Unmount") {
  sweep.each([](Trial& trial) {
    const std::string directory = scratch("work");
    make_directory(directory, "alice");
    mount_dead_fuse(directory + "/bucket", "alice");
    const Command deletion = executor({"alice", "alice", "3", directory});
    if (trial.run_armed(deletion).status != 0) {
      EXPECT(trial.has_struck());
      expect_ok(run(deletion));
    }
    EXPECT(!exists(directory));
  });
}

FAULT_TEST(start_of_a_worker_that_may_not, "StartWorker") {
  for (const char* owner : {"root", kServiceUser}) {
    make_directory(scratch(owner), owner, 0770);
    write_file(scratch(owner) + "/file", "");
  }
  sweep.each([](Trial& trial) {
    trial.arm();
    for (const char* owner : {"root", kServiceUser}) {
      EXPECT_NE(command_for_alice({"3", scratch(owner) + "/file"}).status, 0);
      EXPECT(exists(scratch(owner) + "/file"));
    }
  });
}

// What is made shows who made it, and with what umask.
void play_localization(Trial& trial, const std::string& options) {
  const long pid = start_sleeper();
  const Words resource = {"in=" + source_file("in", "content") + options};
  if (trial.succeeded(trial.run_armed({Words{"bobbin", "localize", "job", "--wait"} + resource}))) {
    const std::string link = in_work_dir("job", "in");
    EXPECT_EQ(read_file(link), "content");
    trial.expect_same("the link and the file", {owner_and_mode(link), owner_and_mode(read_link(link))});
  } else {
    EXPECT_EQ(resource_of("job", "in")["state"].text(), "FAILED");
  }
  end_sleeper(pid);
  remove_job();
  EVENTUALLY((cli({"cache", "prune"}), cache_directories().empty()));
}

FAULT_TEST(set_links, "SetLinks") {
  sweep.each([](Trial& trial) { play_localization(trial, ""); });
}

FAULT_TEST(start_of_a_users_localizer, "StartLocalizer") {
  sweep.each([](Trial& trial) { play_localization(trial, ""); });
}

FAULT_TEST(start_of_the_public_localizer, "StartLocalizer") {
  sweep.each([](Trial& trial) { play_localization(trial, "#public"); });
}

FAULT_TEST(localizer, "bobbin-localizer") {
  sweep.kill_at_each([](Trial& trial) { play_localization(trial, ""); });
}

}  // namespace
}  // namespace bobbin::test
