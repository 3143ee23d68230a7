// What a NodeManager's job takes from the NodeManager and from the node, and what it leaves there.
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include "tests/system/harness/nodemanager.h"

namespace bobbin::test {
namespace {

// The launch, by a NodeManager that root started through `outer`, and that itself runs `inner`.
Outcome launch_within(const YarnContainer& container, const Words& outer, const Words& inner = {}) {
  const Words become = {"setpriv", "--reuid", kServiceUser, "--regid", kServiceUser, "--init-groups"};
  return run({outer + become + inner + container.launch().arguments});
}

TEST(executor_surroundings, a_job_is_in_its_nodemanagers_mount_and_network_namespaces) {
  make_directory(scratch("private"));
  for (int number = 1; const std::string level : {"hadoop", "standard"}) {
    configure_bobbin("yarn.isolation=" + level);
    daemon_pid();
    Command launch =
        YarnContainer("ls " + scratch("private") + "; readlink /proc/self/ns/net", number++).launch();
    launch.prepare = [] {
      use_private_mounts();
      must(unshare(CLONE_NEWNET), "unshare");
      must(mount("none", scratch("private").c_str(), "tmpfs", 0, nullptr), "mount");
      write_file(scratch("private/nodemanagers"), "");
      write_file(scratch("network"), read_link("/proc/self/ns/net"));
    };
    const std::string seen = expect_ok(run(launch));
    EXPECT_EQ(split(seen), Words{"nodemanagers", read_file(scratch("network"))});
  }
}

HOST_TEST(executor_surroundings, namespaces_that_another_than_root_may_have_arranged_are_refused) {
  daemon_pid();
  const std::string script = "touch " + scratch("ran");
  expect_failure(launch_within(YarnContainer(script, 1), {}, {"unshare", "--map-current-user", "--mount"}),
                 125, {"mount namespace", "user namespace"});
  expect_failure(launch_within(YarnContainer(script, 2), {}, {"unshare", "--map-current-user", "--net"}), 125,
                 {"network namespace", "user namespace"});
  expect_failure(
      launch_within(YarnContainer(script, 3), {"unshare", "--mount"}, {"setpriv", "--no-new-privs"}), 125,
      {"no_new_privs"});
  expect_failure(launch_within(YarnContainer(script, 4), {"unshare", "--mount", "--pid", "--fork"}), 125,
                 {"PID namespace"});
  EXPECT(!exists(scratch("ran")));
  expect_ok(launch_within(YarnContainer(script, 5), {}, {"setpriv", "--no-new-privs"}));
}

TEST(executor_surroundings, a_jobs_cgroup_has_the_weight_of_its_nice_level_through_a_demotion) {
  daemon_pid();
  const YarnContainer container("echo ready; exec sleep infinity");
  Command launch = container.launch();
  launch.prepare = [] { must(setpriority(PRIO_PROCESS, 0, 19), "setpriority"); };
  const Process running(launch);
  running.wait_for_output("ready");
  const std::string weight = cgroup_of(container.id, "cpu") + (is_hybrid() ? "/cpu.shares" : "/cpu.weight");
  const std::string lowest = is_hybrid() ? "14\n" : "1\n";
  EXPECT_EQ(read_file(weight), lowest);
  expect_ok(cli({"update", "--nodemanager", container.id, "--opportunistic"}));
  EVENTUALLY_EQ(read_file(cgroup_of(container.id, "cpu") + "/cpu.idle"), "1\n");
  expect_ok(cli({"update", "--nodemanager", container.id, "--guaranteed"}));
  EVENTUALLY_EQ(read_file(cgroup_of(container.id, "cpu") + "/cpu.idle") + read_file(weight), "0\n" + lowest);
}

HOST_TEST(executor_surroundings, a_nice_job_stays_in_a_v1_cpu_cgroup_that_is_its_nodemanagers_own) {
  daemon_pid();
  const YarnHierarchy hierarchy;
  YarnContainer nodemanager("", 9);
  const std::string own = hierarchy.add(nodemanager, "cpu");
  Command launch = YarnContainer("grep -E '[:,]cpu[:,]' /proc/self/cgroup || true").launch();
  launch.prepare = [&] {
    write_file(own + "/cgroup.procs", "0");
    must(setpriority(PRIO_PROCESS, 0, 19), "setpriority");
  };
  EXPECT_EQ(contains(expect_ok(run(launch)), nodemanager.id), is_hybrid());
}

// Only the VM's root may lower a score.
VM_TEST(executor_surroundings, a_job_does_not_share_its_nodemanagers_shelter_from_memory_kills) {
  daemon_pid();
  Command launch = YarnContainer("cat /proc/self/oom_score_adj").launch();
  launch.prepare = [] { write_file("/proc/self/oom_score_adj", "-1000"); };
  EXPECT_EQ(expect_ok(run(launch)), "0\n");
}

TEST(executor_surroundings, a_configuration_that_only_root_can_read_is_served) {
  configure("feature.yarn.sysfs.enabled=1");
  const ChangedMode closed(kConfig, "root", 0400);
  expect_ok(run(executor({"--checksetup"})));
  stop_daemon();
  EXPECT_EQ(expect_ok(run(YarnContainer("echo ran").launch())), "ran\n");
  expect_ok(run(localizer({"/bin/true"})));
  EXPECT_CONTAINS(command_for_alice({"6", kApplication, local_dirs()}).err, "app.json");
}

HOST_TEST(executor_surroundings, a_users_fuse_mounts_are_deleted_with_their_directory) {
  const YarnContainer container("mkdir -p deep/down; touch deep/file");
  expect_ok(run(container.launch()));
  mount_dead_fuse(container.work_dir + "/deep/down/a bucket", "alice");
  must(chmod((container.work_dir + "/deep").c_str(), 0), "chmod");
  mount_dead_fuse(container.work_dir + "-neighbour", "alice");
  expect_ok(command_for_alice({"3", container.work_dir}));
  EXPECT(!exists(container.work_dir));
  EXPECT_CONTAINS(read_file("/proc/self/mounts"), "-neighbour");
  expect_ok(command_for_alice({"3", "", container.work_dir + "-neighbour"}));

  start("job", {"true"}, {"--isolation", "hadoop"});
  EXPECT_EQ(exit_status_of("job"), 0);
  mount_dead_fuse(state_path("work/job/bucket"), "alice");
  expect_ok(cli({"rm", "job"}));
  EXPECT_LACKS(read_file("/proc/self/mounts"), scratch(""));
}

}  // namespace
}  // namespace bobbin::test
