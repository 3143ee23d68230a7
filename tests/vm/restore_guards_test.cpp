// The guards of a restore that only the real CRIU reaches. They share one job, since a restore is slow here.
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/system/harness/cluster.h"

namespace bobbin::test {
namespace {

VM_SOAK_TEST(restore_guards, a_job_is_restored_with_no_more_than_its_user_and_its_caller_have) {
  turn_on_checkpoints();
  start("job", {"sh", "-c", "echo >file; exec 3<file; sleep infinity | (echo ready; cat)"},
        {"--movable", "--pids", "20"});
  EVENTUALLY_EQ(stdout_of("job"), "ready\n");
  const auto init = [] { return static_cast<id_t>(status_of("job")["pid"].number()); };
  const int launched_with = getpriority(PRIO_PROCESS, init());
  must(setpriority(PRIO_PROCESS, init(), launched_with - 5), "setpriority");
  expect_ok(cli({"checkpoint", "job"}));
  const std::string file = state_path("work/job/file");
  must(rename(file.c_str(), (file + ".aside").c_str()), "move it aside");
  must(symlink("file.aside", file.c_str()), "symlink");
  expect_refusal(cli({"restore", "job"}), {"symbolic links"});
  must(rename((file + ".aside").c_str(), file.c_str()), "put it back");
  {
    const ChangedMode taken(file, "root", 0600);
    expect_refusal(cli({"restore", "job"}), {"may not open"});
  }
  expect_ok(cli({"restore", "job"}));
  EXPECT_EQ(getpriority(PRIO_PROCESS, init()), launched_with);
  EXPECT_EQ(read_file(cgroup_of("job") + "/pids.max"), "20\n");
  Words pipe_owners;
  for (const long pid : processes_in(cgroup_of("job"))) {
    if (exists(proc(pid, "fd/0")) && read_link(proc(pid, "fd/0")).starts_with("pipe:"))
      pipe_owners.push_back(expect_ok(run({{"stat", "-L", "-c", "%U", proc(pid, "fd/0")}})));
  }
  EXPECT(!pipe_owners.empty());
  EXPECT_EQ(pipe_owners, Words(pipe_owners.size(), "alice\n"));
}

VM_SOAK_TEST(restore_guards, root_writes_in_no_shared_directory_and_makes_none_writable) {
  turn_on_checkpoints();
  const std::string own = scratch("own");
  const std::string shared = scratch("shared");
  const std::string fixed = scratch("fixed");
  make_directory(own, "alice");
  for (const std::string& each : {shared, fixed}) make_directory(each, "root", 0777);
  must(mount(fixed.c_str(), fixed.c_str(), nullptr, MS_BIND, nullptr), "bind it");
  must(mount(nullptr, fixed.c_str(), nullptr, MS_BIND | MS_REMOUNT | MS_RDONLY, nullptr),
       "make it read-only");
  start(
      "job", {"sh", "-c", "exec 3>/own/gone 4>/shared/file; rm /own/gone; echo ready; exec sleep infinity"},
      {"--movable", "--mount", own + ":/own", "--mount", shared + ":/shared", "--mount", fixed + ":/fixed"});
  EVENTUALLY_EQ(stdout_of("job"), "ready\n");
  expect_ok(cli({"checkpoint", "job"}));
  {
    const ChangedMode taken(own, "root", 0755);
    expect_refusal(cli({"restore", "job"}), {"Read-only file system"});
  }
  {
    const ChangedMode taken(shared + "/file", "root", 0644);
    expect_refusal(cli({"restore", "job"}), {"/shared/file", "write to it"});
  }
  const Outcome restored = cli({"restore", "job"});
  must(umount2(fixed.c_str(), MNT_DETACH), "unmount it");
  expect_ok(restored);
  expect_ok(
      cli({"exec", "job", "--", "sh", "-c", "touch /own/new /shared/new && ! touch /fixed/new 2>/dev/null"}));
}

VM_SOAK_TEST(restore_guards, no_packet_is_dropped_for_an_address_that_is_not_the_nodes) {
  turn_on_checkpoints();
  start("job", {"python3", "-uSc", R"(
import socket, time
link = socket.socket(socket.AF_INET6); link.setsockopt(socket.SOL_IP, 15, 1); link.bind(("2001:db8::1", 0))
link.setblocking(False); link.connect_ex(("::1", 9)); print("ready"); time.sleep(9999))"},
        {"--movable"});
  EVENTUALLY_EQ(stdout_of("job"), "ready\n");
  expect_refusal(cli({"checkpoint", "job"}), {"no address of this node's"});
}

}  // namespace
}  // namespace bobbin::test
