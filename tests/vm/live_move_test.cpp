// Jobs move between two nodes with their memory.
#include <sched.h>
#include <sys/mount.h>

#include "tests/system/harness/cluster.h"
#include "tests/system/harness/nodemanager.h"
#include "tests/system/harness/selinux.h"
#include "tests/system/harness/zookeeper.h"

namespace bobbin::test {
namespace {

const Words kLive = {"--mode", "live"};

void there_and_back(const Cluster& cluster, const std::string& id) {
  for (const Node node : {Node::kB, Node::kA}) {
    EXPECT_GE(cluster.move_to(node, id, kLive)["rounds"].number(), 2);
    cluster.enter(other(node));
    EXPECT_EQ(exit_status_of(id), 156);
    cluster.enter(node);
  }
}

std::string finish(const std::string& id) {
  write_file(state_path("work/" + id + "/finish"), "");
  EXPECT_EQ(exit_status_of(id), 0);
  return stdout_of(id);
}

// A daemon that is started in a time namespace hands it down to CRIU, as if the node had booted long before.
void age_this_node() {
  stop_daemon();
  expect_ok(run({{"unshare", "--time", "--fork", "--monotonic", "500000", "--boottime", "500000", "bobbin",
                  "daemon", "start"}}));
}

VM_SOAK_TEST(live_move, a_job_can_be_entered_after_a_move_and_the_command_stays_behind) {
  const Cluster cluster;
  cluster.enter(Node::kA);
  start_verifier("c", 4);
  Process entered({{"bobbin", "exec", "c", "--", "sh", "-c", "echo ready; exec sleep 1000"}});
  entered.wait_for_output("ready");
  cluster.move_to(Node::kB, "c", kLive);
  expect_exit(entered.finish(), 137);
  EXPECT_EQ(expect_ok(cli({"exec", "c", "--", "pwd"})), "/bobbin/work\n");
  EXPECT_CONTAINS(expect_ok(cli({"explain", "c"})),
                  "it is moving here from " + address_of(Node::kA) + "; it waits for its resources");
  expect_verified("c");
  cluster.enter(Node::kA);
  EXPECT_CONTAINS(expect_ok(cli({"explain", "c"})), "is COMPLETE: moved to ");
}

VM_SOAK_TEST(live_move, a_c_program_a_pipeline_and_a_python_job_move_there_and_back) {
  const Cluster cluster;
  cluster.enter(Node::kB);
  age_this_node();
  cluster.enter(Node::kA);
  start_verifier("c", 16);
  there_and_back(cluster, "c");
  expect_verified("c");

  start("pipeline",
        {"sh", "-c", R"(n=0; until [ -e finish ]; do n=$((n + 1)); echo $n; echo $n >count; sleep 0.2; done |
      tee copy | awk '$1 != NR { exit 1 } END { print NR }' >lines && cmp lines count && seq $(cat count) | cmp - copy && echo right)"},
        {"--movable"});
  EVENTUALLY(exists(state_path("work/pipeline/count")));
  there_and_back(cluster, "pipeline");
  EXPECT_EQ(finish("pipeline"), "right\n");

  start("python", {"python3", "-uSc", R"(
import os, time
squares = {n: n * n for n in range(20000)}
print("ready")
while not os.path.exists("finish"): time.sleep(0.1)
print(sum(squares.values()), os.getcwd()))"},
        {"--movable"});
  EVENTUALLY_EQ(stdout_of("python"), "ready\n");
  there_and_back(cluster, "python");
  EXPECT_EQ(finish("python"), "ready\n2666466670000 /bobbin/work\n");
  expect_no_move_left();
}

VM_TEST(live_move, a_paused_job_stays_paused_and_a_nodemanagers_job_keeps_its_paths) {
  const Cluster cluster;
  start_verifier("job", 1, {"--opportunistic"});
  expect_ok(cli({"pause", "job"}));
  EXPECT_EQ(cluster.move_to(Node::kB, "job")["mode"].text(), "live");
  EXPECT_EQ(state_of("job"), "PAUSED");
  expect_ok(cli({"resume", "job"}));
  expect_verified("job");

  // Each NodeManager has the resource in a directory with a number of its own.
  auto container = [](int number, const std::string& environment) {
    const std::string cache = local_dir() + "/filecache/1" + std::to_string(number);
    make_directory(cache);
    expect_ok(run({{"cp", kVerifier, cache}}));
    const std::string logs = log_root() + "/" + kApplication + "/" + yarn_id(number);
    YarnContainer made("exec >" + logs + "/stdout 2>" + logs + "/stderr\nln -sf \"" + cache +
                           "/verifier\" \"verifier\"\n" + "./verifier 1; status=$?; cmp verifier " + cache +
                           "/verifier && cp journal " + logs + " && exit $status",
                       number);
    made.describe(R"({"version":1,"environment":{"BOBBIN_MOVABLE":"1")" + environment + "}}");
    return std::pair(made, logs);
  };
  cluster.enter(Node::kA);
  const auto [origin, old_logs] = container(1, "");
  Process first(origin.launch());
  EVENTUALLY_EQ(read_file(old_logs + "/stdout"), "ready\n");
  cluster.enter(Node::kB);
  const auto [target, logs] = container(
      2, R"(,"BOBBIN_RELOCATE_MODE":"live","BOBBIN_RELOCATE_FROM":"node-a:7470","BOBBIN_RELOCATE_ID":")" +
             origin.id + "\"");
  Process second(target.launch());
  expect_ok(first.finish());
  EXPECT(is_alive(target.pid()));
  write_file(target.work_dir + "/finish", "");
  expect_exit(second.finish(), 42);
  EXPECT(read_file(logs + "/stdout").starts_with("ready\nverified"));
  EXPECT(exists(logs + "/journal"));
}

VM_SOAK_TEST(live_move, a_c_program_verifies_its_256_mib_after_a_round_trip_and_an_import) {
  const Cluster cluster;
  start_verifier("job", 256, {"--memory", "400M"});
  const long daemon = daemon_pid();
  there_and_back(cluster, "job");
  EXPECT_LE(std::stol(proc_status(daemon, "VmHWM")), 32 << 10);
  expect_ok(cli({"checkpoint", "job", "--export", "/var/tmp/job.checkpoint"}));
  cluster.enter(Node::kB);
  expect_ok(cli({"restore", "--import", "/var/tmp/job.checkpoint"}));
  expect_ok(run({{"rm", "/var/tmp/job.checkpoint"}}));
  expect_verified("job");
}

VM_SOAK_TEST(live_move, zookeeper_keeps_its_znodes_there_and_back) {
  const Cluster cluster;
  const ZooKeeper zookeeper;
  for (const Node node : {Node::kB, Node::kA}) {
    cluster.enter(node);
    write_file(scratch("zoo.cfg"), zookeeper.configuration(10));
  }
  start("zk",
        java(zookeeper_class_path()) + Words{"org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"},
        {"--movable", "--resource", "zoo.cfg=" + scratch("zoo.cfg")});
  EVENTUALLY(contains(zookeeper.reported(), "maxClientCnxns"));
  (void)zookeeper.client({"create", "/first", "made-on-a"});
  cluster.move_to(Node::kB, "zk", kLive);
  EXPECT_CONTAINS(zookeeper.client({"get", "/first"}), "made-on-a");
  (void)zookeeper.client({"create", "/second", "made-on-b"});
  cluster.move_to(Node::kA, "zk", kLive);
  EXPECT_CONTAINS(zookeeper.client({"get", "/second"}), "made-on-b");
  EXPECT_EQ(status_of("zk")["starts"].number(), 1);
}

VM_SOAK_TEST(live_move, what_a_node_lacks_is_found_before_the_origin_is_touched) {
  const Cluster cluster;
  start_verifier("job", 1);
  const std::string criu = "/var/opt/bobbin/gates/criu";
  const std::string script = read_file(criu);
  write_file(criu, "#!/bin/sh\ncase $* in *mem_dirty_track*) exit 1 ;; esac\n" + script, 0755);
  cluster.enter(Node::kB);
  write_file(scratch("cpuinfo"), "processor\t: 0\nflags\t\t: fpu sse\n");
  if (under_selinux()) expect_ok(run({{"chcon", "-t", "etc_t", scratch("cpuinfo")}}));
  must(mount(scratch("cpuinfo").c_str(), "/proc/cpuinfo", nullptr, MS_BIND, nullptr),
       "replace /proc/cpuinfo");
  expect_refusal(run(cluster.relocate_to(Node::kB, "job", kLive)), {"CPU lacks", "sse2"});
  must(umount("/proc/cpuinfo"), "restore /proc/cpuinfo");
  write_file(criu, "#!/bin/sh\necho Version: 3.17\n", 0755);
  expect_refusal(run(cluster.relocate_to(Node::kB, "job", kLive)), {"too old"});
  write_file(criu, script, 0755);
  cluster.enter(Node::kA);
  EXPECT(!status_of("job").has("move"));
  const Json report = cluster.move_to(Node::kB, "job", kLive);
  EXPECT_EQ(report["rounds"].number(), 1);
  EXPECT_CONTAINS(report["reason"].text(), "does not track dirty pages");
  expect_verified("job");
}

}  // namespace
}  // namespace bobbin::test
