// Hadoop's runc forms and its traffic control, and the guards of their modules.
#include "tests/system/harness/runc.h"

#include <unistd.h>

#include <csignal>

#include "tests/system/harness/direct_helper.h"

namespace bobbin::test {
namespace {

std::string loop_devices() { return expect_ok(run({{"losetup", "--all"}})); }

VM_TEST(runc, a_container_sees_its_layers_and_is_limited_paused_and_recovered) {
  const Words layers = use_runc("runc.allowed.ro-mounts=/etc/passwd");
  const YarnHierarchy hierarchy;
  YarnContainer container(
      "trap 'exit 5' TERM; cat /who; ls /gone 2>/dev/null; id -un; echo $FROM_IMAGE; touch /x 2>&1; touch "
      "/tmp/x; uname; "
      "echo >/dev/null && echo ready; sleep 1000 & wait");
  const std::string cgroup = hierarchy.add(container, "memory");
  const std::string linux =
      R"("cgroupsPath":"/)" + YarnHierarchy::name() + "/runc-" + container.id +
      R"(","seccomp":{"defaultAction":"SCMP_ACT_ALLOW","syscalls":[{"names":["symlink","symlinkat","unknown"],"action":"SCMP_ACT_ERRNO"}]})";
  Process front(runc_launch(container, layers, runc_mount("/etc/passwd", "/etc/passwd", "ro"), linux));
  front.wait_for_output("ready");
  EXPECT_EQ(front.out(), "upper\nalice\nyes\ntouch: /x: Read-only file system\nLinux\nready\n");
  EXPECT(exists(container.work_dir + "/private_slash_tmp/x"));
  EXPECT_EQ(processes_in(cgroup).size(), 3);
  EXPECT_CONTAINS(cli({"exec", container.id, "--", "ln", "-s", "a", "/tmp/b"}).err,
                  "Operation not permitted");
  expect_ok(cli({"pause", "--nodemanager", container.id}));
  EXPECT_EQ(field(read_file(field(expect_ok(cli({"status", container.id})), "cgroup") + "/cgroup.events"),
                  "frozen"),
            "1");
  front.signal(SIGKILL);
  stop_daemon();
  expect_ok(run(executor({"--reap-runc-layer-mounts", "0"})));
  expect_ok(cli({"resume", "--nodemanager", container.id}));
  expect_ok(signal_pid(container.pid(), SIGTERM));
  EVENTUALLY_EQ(container.exit_code(), "5");
  EVENTUALLY_EQ(loop_devices(), "");
}

VM_TEST(runc, a_hostile_command_file_or_image_gains_nothing) {
  for (const char* name : {"listed", "outside"}) make_directory(scratch(name), "alice");
  make_directory(scratch("listed/locked"), "root", 0700);
  make_directory(scratch("listed/locked/open"));
  must(symlink("../outside", scratch("listed/link").c_str()), "symlink");
  const Words layers = use_runc("runc.allowed.ro-mounts=" + scratch("listed"));
  int number = 0;
  const auto attempt = [&](const std::string& script, const std::string& mounts, const Words& image = {}) {
    const Outcome outcome =
        run(runc_launch(YarnContainer(script, ++number), image.empty() ? layers : image, mounts));
    return outcome.out + outcome.err;
  };
  EXPECT_CONTAINS(attempt("true", runc_mount(scratch("outside"), "/a", "ro")),
                  "is not in runc.allowed.ro-mounts");
  EXPECT_CONTAINS(attempt("true", runc_mount(scratch("listed"), "/a", "rw")),
                  "is not in runc.allowed.rw-mounts");
  EXPECT_CONTAINS(attempt("true", runc_mount(scratch("listed/link"), "/a", "ro")), "is not in runc.allowed");
  EXPECT_CONTAINS(attempt("true", runc_mount(scratch("listed/locked/open"), "/a", "ro")),
                  "Permission denied");
  EXPECT_CONTAINS(attempt("true", "", {"/dev/null"}), "not a regular file");
  EXPECT_CONTAINS(attempt("true", "", {"/etc/passwd"}), "as squashfs");
  expect_ok(run({{"install", "-m", "600", layers[0], scratch("roots.sqsh")}}));
  EXPECT_CONTAINS(attempt("true", "", {scratch("roots.sqsh")}), "Permission denied");
  const std::string seen =
      attempt("touch /a/x; /id -u; head -c1 /zero", runc_mount(scratch("listed"), "/a", "ro"));
  for (const std::string& part :
       Words{"Read-only file system", std::to_string(uid_of("alice")), "/zero: Permission denied"})
    EXPECT_CONTAINS(seen, part);

  // Root makes no mount point on the host: neither through a link of the image's, nor inside another mount.
  const std::string own = application_cache(2) + "/roots";
  make_directory(own);
  attempt("true", runc_mount(scratch("listed"), "/link/made", "ro"));
  attempt("true", runc_mount(scratch("listed"), own + "/made", "ro"));
  EXPECT(!exists(scratch("outside/made")) && !exists(own + "/made"));
  EVENTUALLY_EQ(loop_devices(), "");
}

VM_TEST(runc, the_helper_mounts_nothing_unless_root_has_enabled_it_and_confines_the_job) {
  const Words layers = use_runc();
  const auto launch = [&](Isolation level) {
    return op::LaunchRunc{direct::launch_as("alice", level), layers};
  };
  EXPECT_CONTAINS(direct::Helper().start(launch(Isolation::kHadoop)), "has the isolation standard");
  const std::string config = read_file(kConfig);
  replace_config(config.substr(0, config.find("[runc]")));
  EXPECT_CONTAINS(direct::Helper().start(launch(Isolation::kStandard)), "feature disabled");
}

Outcome tc(const std::string& form, const std::string& lines) {
  return run(executor({"--tc-" + form, write_private("tc.cmds", lines)}));
}

VM_TEST(traffic, a_nodemanagers_batches_build_read_and_wipe_its_classes) {
  const ShapedCard card;
  expect_failure(tc("modify-state", "qdisc del dev lab0 parent root\n"), 28, {"tc qdisc del"});
  expect_ok(tc("modify-state",
               "qdisc add dev lab0 root handle 42: htb default 2\n"
               "filter add dev lab0 parent 42: protocol ip prio 10 handle 1: cgroup\n"
               "class add dev lab0 parent 42:0 classid 42:1 htb rate 100mbit ceil 100mbit\n"
               "class add dev lab0 parent 42:1 classid 42:3 htb rate 70mbit ceil 70mbit\n"));
  Words launch = YarnContainer("exit 3").arguments();
  launch.push_back(
      write_private("own.cmds", "class add dev lab0 parent 42:3 classid 42:10 htb rate 2mbit ceil 70mbit\n"));
  expect_exit(run(executor(launch)), 3);
  const std::string state =
      expect_ok(tc("read-state", "qdisc show dev lab0\nfilter show dev lab0\nclass show dev lab0\n"));
  for (const char* part : {"qdisc htb 42: root", "filter parent 42: protocol ip",
                           "class htb 42:10 parent 42:3 prio 0 rate 2Mbit"})
    EXPECT_CONTAINS(state, part);
  EXPECT_CONTAINS(expect_ok(tc("read-stats", "class show dev lab0\n")), "Sent 0 bytes");
  expect_ok(tc("modify-state", "class del dev lab0 classid 42:10\nqdisc del dev lab0 parent root\n"));
  EXPECT_EQ(expect_ok(tc("read-state", "class show dev lab0\n")), "");
}

VM_TEST(traffic, root_runs_no_other_command_and_none_unless_it_is_enabled) {
  EXPECT_CONTAINS(direct::Helper().ask(op::Shape{{TrafficVerb::kShowRoot, "lo"}}), "feature disabled");
  const ShapedCard card;
  expect_failure(
      tc("modify-state", "qdisc add dev lab0 root handle 42: htb default 2\nexec bpf run /bin/true\n"), 28,
      {"is not a command"});
  EXPECT_LACKS(expect_ok(run({{"tc", "qdisc", "show", "dev", "lab0"}})), "htb");
  EXPECT_CONTAINS(direct::Helper().ask(op::Shape{{TrafficVerb::kShowRoot, "lab0 root"}}),
                  "is not the name of");
}

}  // namespace
}  // namespace bobbin::test
