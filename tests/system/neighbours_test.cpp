// What jobs on one node share, and what they do not.
#include <set>

#include "tests/system/harness/node.h"

namespace bobbin::test {
namespace {

TEST(neighbours, a_job_has_its_own_tmp_and_shared_memory_which_end_with_it) {
  start("first", {"sh", "-c", "echo mine | tee /tmp/name /dev/shm/name; exec sleep infinity"});
  EVENTUALLY_EQ(stdout_of("first"), "mine\n");
  EXPECT(!exists("/tmp/name") && !exists("/dev/shm/name"));
  EXPECT_EQ(expect_ok(run_shell("find /tmp /dev/shm -mindepth 1")), "");
  if (!in_vm()) EXPECT_NE(run({{"ls", state_path("tmp/first")}, "bob"}).status, 0);
  expect_ok(cli({"rm", "-f", "first"}));
  EVENTUALLY_EQ(list_directory(state_path("tmp")), Words{});
}

TEST(neighbours, no_two_jobs_and_no_two_starts_of_one_have_the_same_pid) {
  for (const char* id : {"a", "b", "c"}) start(id, {"sh", "-c", "echo $$; exec sleep infinity"});
  EVENTUALLY(!stdout_of("a").empty());
  expect_ok(cli({"upgrade", "a"}));
  const auto pids = [] { return split(stdout_of("a") + stdout_of("b") + stdout_of("c")); };
  EVENTUALLY_EQ(pids().size(), 4);
  const Words all = pids();
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), 4);
}

TEST(neighbours, a_mount_shares_what_the_user_can_reach) {
  make_directory(scratch("shared"), "alice");
  make_directory(scratch("shut"), "bob", 0700);
  for (const char* level : {"standard", "movable"}) {
    const Note note(level);
    const auto with = [&](const std::string& mount) {
      return run_shell("echo x >>/tmp/d/f", {"--isolation", level, "--mount", mount});
    };
    expect_ok(with(scratch("shared") + ":/tmp/d"));
    expect_refusal(with(scratch("shut") + ":/tmp/d"), {"Permission denied"});
    expect_refusal(with("/proc/sys:/tmp/d"), {"kernel's own"});
    expect_refusal(with(scratch("shared") + ":/bobbin"), {"would hide"});
  }
  EXPECT_EQ(read_file(scratch("shared/f")), "x\nx\n");
  expect_refusal(run_shell(":", {"--mount", "/:/tmp/host"}), {"holds one of the kernel's own"});
  make_directory(scratch("12:30"));
  for (const char* target : {"", ":/tmp/d"})
    expect_ok(run_shell(":", {"--mount", scratch("12:30") + target}));
  expect_refusal(run_shell(":", {"--isolation", "hadoop", "--mount", "/tmp"}), {"standard or movable"});
}

TEST(neighbours, a_command_in_the_nodes_tmp_is_explained) {
  const std::string script = "/tmp/" + cgroup_parent();
  write_file(script, "#!/bin/sh\necho ran\n", 0755);
  const Outcome hidden = run_job({script});
  const Outcome shared = run_job({script}, {"--mount", "/tmp"});
  expect_ok(run({{"rm", script}}));
  expect_exit(hidden, 127);
  EXPECT_CONTAINS(hidden.err, "--mount /tmp");
  EXPECT_EQ(expect_ok(shared), "ran\n");
}

}  // namespace
}  // namespace bobbin::test
