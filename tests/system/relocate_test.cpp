// Moves by a restart, and all else between two nodes that needs no CRIU.
#include <csignal>

#include "tests/system/harness/cluster.h"
#include "tests/system/harness/nodemanager.h"

namespace bobbin::test {
namespace {

constexpr const char* kKeys = "/var/opt/bobbin/etc/hadoop/bobbin";
const Words kRestart = {"--mode", "restart"};

void start_greeter(const std::string& id, const Words& options = {}) {
  start(id, {"sh", "-c", "echo $WORD $(cat note 2>/dev/null) on $(uname -n); exec sleep infinity"},
        Words{"--env", "WORD=hello"} + options);
}

TEST(relocate, setup_makes_a_key_that_only_root_reads_and_is_safe_to_repeat) {
  turn_on_checkpoints();
  const std::string key = read_file(std::string(kKeys) + "/cluster.key");
  EXPECT_EQ(owner_and_mode(std::string(kKeys) + "/cluster.key"), "0:0 400");
  EXPECT_EQ(owner_and_mode(std::string(kKeys) + "/node.pem"),
            "0:" + std::to_string(gid_of(kServiceUser)) + " 440");
  EXPECT_EQ(owner_and_mode(state_path("images")), "0:0 700");
  EXPECT_EQ(Json::parse(expect_ok(cli({"setup", "--checkpoints", "--json"})))["changes"].items().size(), 0);
  write_file(scratch("bad"), "not a key\n");
  expect_refusal(cli({"setup", "--join", scratch("bad")}), {"not a cluster key"});
  expect_refusal(cli({"setup", "--listen", "a b:1"}), {"invalid address"});
  EXPECT_EQ(read_file(std::string(kKeys) + "/cluster.key"), key);
}

HOST_TEST(relocate, what_cannot_be_saved_or_moved_is_refused_with_the_reason) {
  start("plain", {"sleep", "infinity"});
  start("movable", {"sleep", "infinity"}, {"--movable"});
  expect_refusal(cli({"checkpoint", "plain"}), {"not movable", "--movable"});
  expect_refusal(cli({"checkpoint", "movable"}), {"checkpoints are off", "setup --checkpoints"});
  expect_refusal(cli({"checkpoint", "movable"}, "alice"), {"permission denied"});
  expect_refusal(cli({"restore", "movable"}), {"no checkpoint"});
  expect_refusal(cli({"restore", "--import", "/etc/passwd"}), {"is not one that"});
  expect_refusal(cli({"relocate", "x", "--from", "nowhere"}), {"HOST:PORT"});
  expect_refusal(cli({"relocate", "x", "--from", "a:1", "--mode", "live", "--keep-origin"}),
                 {"never leaves two"});
  expect_refusal(cli({"relocate", "movable", "--cancel"}), {"not being moved"});
  expect_refusal(cli({"settle", "movable", "--stay"}), {"no move"});
  turn_on_checkpoints();
  expect_refusal(cli({"checkpoint", "movable", "--export", scratch("file")}), {"install CRIU"});
  EXPECT_EQ(state_of("movable"), "RUNNING");
  EXPECT(!is_frozen("movable"));
  EXPECT_EQ(list_directory(scratch("")), Words{});
  EXPECT_EQ(list_directory(state_path("daemon/checkpoints")), Words{});
  EXPECT_CONTAINS(expect_exit(cli({"doctor"}), 1), "CRIU cannot dump and restore");
}

HOST_TEST(relocate, a_job_is_restarted_only_on_request) {
  const Cluster cluster("capacity.memory=100M");
  start_greeter("plain", {"--memory", "64M"});
  start_greeter("movable", {"--movable"});
  start_greeter("queued", {"--memory", "64M"});
  expect_refusal(run(cluster.relocate_to(Node::kB, "plain")), {"not movable", "--mode restart"});
  expect_refusal(run(cluster.relocate_to(Node::kB, "movable")), {"CRIU", "--mode restart"});
  EXPECT_EQ(cluster.move_to(Node::kB, "queued")["mode"].text(), "restart");
  cluster.enter(Node::kA);
  for (const char* id : {"plain", "movable"}) EXPECT_EQ(state_of(id), "RUNNING");
}

HOST_TEST(relocate, a_restart_has_the_same_files_and_conditions_and_only_then_ends_the_origin) {
  const Cluster cluster;
  write_file(scratch("note"), "there");
  start_greeter("job", {"--resource", "note=" + scratch("note"), "--memory", "64M", "--opportunistic"});
  EVENTUALLY_EQ(stdout_of("job"), "hello there on node-a\n");
  expect_ok(cli({"exec", "job", "--", "sh", "-c", "echo precious >result"}));
  start("homebound", {"sh", "-c", "test $(uname -n) = node-a && exec sleep infinity"});
  expect_refusal(run(cluster.relocate_to(Node::kB, "homebound", kRestart)), {"failed its trial", "status 1"});
  cluster.enter(Node::kA);
  EXPECT_EQ(state_of("homebound"), "RUNNING");
  EXPECT(!is_frozen("homebound"));
  expect_refusal(run(cluster.relocate_to(Node::kB, "other")), {"no container other"});
  expect_refusal(run(cluster.relocate_to(Node::kB, "job", kRestart)), {"resource", "note"});
  write_file(scratch("note"), "where");
  expect_refusal(run(cluster.relocate_to(Node::kB, "job", kRestart)), {"note", "other bytes"});
  write_file(scratch("note"), "there");
  EXPECT_EQ(cluster.move_to(Node::kB, "job", kRestart)["mode"].text(), "restart");
  EVENTUALLY_EQ(stdout_of("job"), "hello there on node-a\nhello there on node-b\n");
  EXPECT_EQ(status_of("job")["limits"]["memory_bytes"].number(), 64 << 20);
  EXPECT_EQ(status_of("job")["execution_type"].text(), "OPPORTUNISTIC");
  cluster.enter(Node::kA);
  EXPECT_EQ(exit_status_of("job"), 156);
  cluster.move_to(Node::kA, "job", {"--keep-origin"});
  EXPECT_EQ(state_of("job"), "RUNNING");
  EXPECT_EQ(read_file(state_path("work/job/result")), "precious\n");
  expect_refusal(run(cluster.relocate_to(Node::kB, "job", kRestart)), {"already exists"});
  EXPECT_EQ(state_of("job"), "RUNNING");
  EXPECT(!is_frozen("job"));
  expect_no_move_left();
}

HOST_TEST(relocate, moving_back_does_not_delete_what_stayed_behind_in_tmp) {
  const Cluster cluster;
  start_greeter("job");
  expect_ok(cli({"exec", "job", "--", "sh", "-c", "echo precious >/tmp/result"}));
  cluster.move_to(Node::kB, "job", kRestart);
  expect_refusal(run(cluster.relocate_to(Node::kA, "job", kRestart)),
                 {"tmp/job holds files", "bobbin rm job"});
  EXPECT_EQ(read_file(state_path("tmp/job/result")), "precious\n");
}

HOST_TEST(relocate, a_queued_job_does_not_start_at_its_origin_during_its_trial_elsewhere) {
  const Cluster cluster("capacity.memory=100M\nrelocate.trial.ms=600000");
  start_greeter("blocker", {"--memory", "64M"});
  start("job", {"sh", "-c", "uname -n; until [ -e finish ]; do sleep 0.05; done"}, {"--memory", "64M"});
  Process move(cluster.relocate_to(Node::kB, "job"));
  EVENTUALLY(contains(cli({"logs", "job"}).out, "node-b"));
  cluster.enter(Node::kA);
  expect_ok(cli({"rm", "-f", "blocker"}));
  expect_ok(run_job({"true"}, {"--memory", "64M"}));
  EXPECT_EQ(state_of("job"), "QUEUED");
  cluster.enter(Node::kB);
  write_file(state_path("work/job/finish"), "");
  EXPECT_CONTAINS(move.finish().err, "has already ended there, with status 0");
  cluster.enter(Node::kA);
  EXPECT_EQ(exit_status_of("job"), 156);
  EXPECT(!status_of("job").has("started_at"));
}

HOST_TEST(relocate, a_move_waits_for_room_and_ends_at_its_deadline_or_when_cancelled) {
  const Cluster cluster("capacity.memory=100M\nrelocate.parallel=1\n");
  start_greeter("job", {"--memory", "64M"});
  cluster.enter(Node::kB);
  start_greeter("blocker", {"--memory", "64M"});
  expect_refusal(run(cluster.relocate_to(Node::kB, "job", kRestart + Words{"--deadline", "1s"})),
                 {"deadline", "of memory"});
  for (const bool interrupt : {false, true}) {
    Process move(cluster.relocate_to(Node::kB, "job", kRestart));
    EVENTUALLY_EQ(listed_ids(), Words{"blocker", "job"});
    expect_refusal(run(cluster.relocate_to(Node::kB, "absent", {"--deadline", "300ms"})), {"deadline"});
    interrupt ? move.signal(SIGINT) : void(expect_ok(cli({"relocate", "job", "--cancel"})));
    if (!interrupt) expect_refusal(move.finish(), {"cancelled"});
    EVENTUALLY_EQ(listed_ids(), Words{"blocker"});
  }
  Process move(cluster.relocate_to(Node::kB, "job", kRestart));
  EVENTUALLY_EQ(listed_ids(), Words{"blocker", "job"});
  expect_ok(cli({"kill", "blocker"}));
  expect_ok(move.finish());
  cluster.enter(Node::kA);
  EXPECT_EQ(exit_status_of("job"), 156);
}

HOST_TEST(relocate, an_origin_that_was_out_of_reach_is_told_when_the_link_returns) {
  const Cluster cluster("relocate.timeout.ms=1000\nrelocate.trial.ms=600000");
  start("job", {"sh", "-c", "echo $(uname -n); until [ -e finish ]; do sleep 0.05; done"});
  Process move(cluster.relocate_to(Node::kB, "job", kRestart));
  EVENTUALLY(contains(stdout_of("job"), "node-b"));
  cluster.set_link_cut(true);
  write_file(state_path("work/job/finish"), "");
  const Outcome moved = move.finish();
  expect_ok(moved);
  EXPECT_CONTAINS(moved.err, "has yet to learn");
  expect_refusal(cli({"settle", "job", "--stay"}), {"it has arrived"});
  kill_and_wait(daemon_pid());
  cluster.set_link_cut(false);
  cluster.enter(Node::kA);
  EXPECT_EQ(exit_status_of("job"), 156);
}

HOST_TEST(relocate, a_peer_with_no_certificate_or_another_clusters_gets_nothing) {
  const Cluster cluster;
  start_greeter("job");
  const std::string authority = read_file(std::string(kKeys) + "/cluster.crt");
  cluster.enter(Node::kB);
  // The same pull with the node's own certificate shows that it is a good one.
  const std::string pull = R"({"version":1,"pull":{"id":"job","name":"n","deadline_ms":1000}})";
  write_file(scratch("pull"), "M" + std::string{static_cast<char>(pull.size()), 0, 0, 0} + pull + "X....");
  auto call = [](const std::string& options) {
    return run({{"sh", "-c",
                 "openssl s_client -quiet -connect node-a:7470 " + options + " <" + scratch("pull")}})
        .out;
  };
  const std::string own = "-cert " + std::string(kKeys) + "/node.pem";
  EXPECT_CONTAINS(call(own), "WORD=hello");
  EXPECT_EQ(call(""), "");
  EXPECT_EQ(call(own + " -tls1_2"), "");
  write_file(scratch("key"), "bobbin-cluster-key 1 " + std::string(64, 'a') + "\n");
  expect_ok(cli({"setup", "--join", scratch("key")}));
  EXPECT_EQ(call(own), "");
  expect_refusal(run(cluster.relocate_to(Node::kB, "job")), {"certificate is refused", "--join"});
  write_file(std::string(kKeys) + "/cluster.crt", authority);
  expect_refusal(run(cluster.relocate_to(Node::kB, "job")), {});
  EXPECT_EQ(listed_ids(), Words{});
  cluster.enter(Node::kA);
  EXPECT_EQ(state_of("job"), "RUNNING");
  EVENTUALLY(contains(read_file(state_path("daemon/bobbind.log")), "refused 192.0.2.2"));
}

HOST_TEST(relocate, drain_empties_a_node_but_for_what_an_application_master_must_move) {
  const Cluster cluster;
  for (const char* id : {"one", "two"}) start_greeter(id);
  const YarnContainer owned("exec sleep infinity");
  Process launch(owned.launch());
  EXPECT(is_alive(owned.pid()));
  const Words drained =
      split(expect_exit(cli(Words{"drain", "--to", "node-b:1", address_of(Node::kB)} + kRestart), 1));
  EXPECT_EQ(sorted(drained).at(1), owned.id + ": left: only its ApplicationMaster can move it (user alice)");
  EXPECT_EQ(drained.back(), "1 container is still here");
  for (const char* id : {"one", "two"}) EXPECT_EQ(exit_status_of(id), 156);
  stop_daemon();
  expect_refusal(run_as("bob"), {"drained", "--open"});
  expect_ok(run(YarnContainer("true", 2).launch()));
  expect_refusal(run(cluster.relocate_to(Node::kB, owned.id)), {"only its ApplicationMaster"});
  EXPECT_EQ(listed_ids(), Words{"one", "two"});
  const Words back = Words{"drain", "--to", address_of(Node::kA), "--json"} + kRestart;
  EXPECT_CONTAINS(expect_exit(cli(back), 1), "has been drained");
  cluster.enter(Node::kA);
  expect_ok(cli({"drain", "--open"}));
  cluster.enter(Node::kB);
  EXPECT_EQ(Json::parse(expect_ok(cli(back))).items().size(), 2);
  cluster.enter(Node::kA);
  EVENTUALLY_EQ(stdout_of("two"), "hello on node-a\nhello on node-b\nhello on node-a\n");
}

HOST_TEST(relocate, only_the_same_users_same_application_takes_a_nodemanagers_container) {
  const Cluster cluster;
  const YarnContainer origin("exec sleep infinity");
  Process launch(origin.launch());
  EXPECT(is_alive(origin.pid()));
  cluster.enter(Node::kB);
  auto claim = [&](const YarnContainer& target) {
    target.describe(R"({"version":1,"environment":{"BOBBIN_RELOCATE_ID":")" + origin.id +
                    R"(","BOBBIN_RELOCATE_FROM":"node-a:7470"}})");
    return run(target.launch());
  };
  YarnContainer of_bob("true", 2);
  of_bob.user = "bob";
  expect_failure(claim(of_bob), 125, {"of this user's application"});
  YarnContainer of_another_application("true", 3);
  of_another_application.id = "container_e01_1700000000000_0002_01_000003";
  of_another_application.pid_file = local_dir() + "/nmPrivate/" + of_another_application.id + ".pid";
  expect_failure(claim(of_another_application), 125, {"of this user's application"});
  expect_exit(claim(YarnContainer("exit 8", 4)), 8);
  expect_exit(claim(YarnContainer("sleep 3; exit 9", 5)), 9);
  expect_ok(launch.finish());
  cluster.enter(Node::kA);
  EXPECT_EQ(origin.exit_code(), "0");
}

}  // namespace
}  // namespace bobbin::test
