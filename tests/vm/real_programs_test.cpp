// Programs that no one wrote for Bobbin come through a checkpoint and a move, with their connections and
// files.
#include <sys/mount.h>
#include <unistd.h>

#include "tests/system/harness/cluster.h"
#include "tests/system/harness/selinux.h"

namespace bobbin::test {
namespace {

void await_ready(const std::string& id) { EVENTUALLY(stdout_of(id).starts_with("ready\n")); }

void start_movable(const std::string& id, const Words& command, const Words& options = {}) {
  start(id, command, options + Words{"--movable"});
  await_ready(id);
}

// One of tests/vm/jobs.
void start_program(const std::string& id, const std::string& file, const Words& command) {
  start_movable(id, command, {"--resource", file + "=" + kPrefix + "/tests/" + file});
}

void expect_right(const std::string& id) {
  write_file(state_path("work/" + id + "/finish"), "");
  const int status = exit_status_of(id);
  EXPECT_EQ(cli({"logs", id}).err, "");
  EXPECT_EQ(stdout_of(id), "ready\nright\n");
  EXPECT_EQ(status, 0);
}

void save_and_restore(const std::string& id) {
  expect_ok(cli({"checkpoint", id}));
  expect_ok(cli({"restore", id}));
}

std::string filter_tables() { return expect_ok(run({{"nft", "list", "tables"}})); }

void expect_to_survive_both(const std::string& file, const Words& command) {
  const Cluster cluster;
  start_program("job", file, command);
  save_and_restore("job");
  cluster.move_to(Node::kB, "job", {"--mode", "live"});
  expect_right("job");
  for (const Node node : {Node::kA, Node::kB}) {
    cluster.enter(node);
    expect_no_move_left();
    EXPECT_LACKS(filter_tables(), "bobbin");
  }
}

VM_TEST(real_programs, redis_and_its_client_keep_their_connection) {
  expect_to_survive_both("redis-count", {"./redis-count"});
}
VM_SOAK_TEST(real_programs, a_jvm_keeps_its_connection) {
  expect_to_survive_both("JvmTalk.class", {"java", "JvmTalk"});
}
VM_SOAK_TEST(real_programs, a_python_pool_keeps_its_spawned_workers) {
  expect_to_survive_both("pool.py", {"python3", "pool.py"});
}

Process start_server() {
  Process server({{"python3", std::string(kPrefix) + "/tests/talk.py", "7001"}});
  server.wait_for_output("ready\n");
  return server;
}

VM_SOAK_TEST(real_programs, a_connection_to_another_host_survives_a_restore_and_holds_up_a_move) {
  const Cluster cluster;
  cluster.enter(Node::kB);
  Process server = start_server();
  cluster.enter(Node::kA);
  start_program("job", "talk.py", {"python3", "talk.py", "node-b", "7001"});
  expect_refusal(run(cluster.relocate_to(Node::kB, "job")),
                 {"python3", "to 192.0.2.2:7001", "--break-connections"});
  cluster.enter(Node::kA);
  expect_ok(cli({"checkpoint", "job", "--leave-running"}));
  expect_ok(cli({"checkpoint", "job"}));
  EXPECT_CONTAINS(filter_tables(), "bobbin-");
  const CriuGate gate("restore");
  Process failing({{"bobbin", "restore", "job"}});
  gate.await_criu();
  gate.fail_criu();
  expect_refusal(failing.finish(), {"restore failed"});
  expect_ok(cli({"restore", "job"}));
  expect_right("job");
  expect_ok(server.finish());
  EXPECT_LACKS(filter_tables(), "bobbin");
}

constexpr const char* kBothKinds = R"(
import os, socket, time
outside = socket.create_connection(("node-b", 7001))
listener = socket.create_server(("127.0.0.1", 0))
inside = socket.create_connection(listener.getsockname()); accepted = listener.accept()[0]
inside.sendall(b"right"); print("ready")
while not os.path.exists("finish"): time.sleep(0.2)
try: outside.sendall(b"0\n")
except OSError: inside.sendall(b"!"); print(accepted.recv(6, socket.MSG_WAITALL)[:-1].decode()))";

VM_SOAK_TEST(real_programs, a_forced_move_breaks_only_the_connections_that_lead_out) {
  const Cluster cluster;
  cluster.enter(Node::kB);
  const Process server = start_server();
  cluster.enter(Node::kA);
  start_movable("job", {"python3", "-uSc", kBothKinds});
  cluster.move_to(Node::kB, "job", {"--break-connections"});
  expect_right("job");
}

VM_SOAK_TEST(real_programs, a_saved_job_keeps_its_connections_from_a_copy_until_it_is_removed) {
  turn_on_checkpoints();
  start_program("job", "redis-count", {"./redis-count"});
  expect_ok(cli({"checkpoint", "job", "--export", scratch("saved")}));
  EXPECT_CONTAINS(filter_tables(), "bobbin-");
  expect_refusal(cli({"restore", "copy", "--import", scratch("saved")}), {"job has the same connections"});
  expect_ok(cli({"rm", "job"}));
  expect_no_move_left();
  EXPECT_LACKS(filter_tables(), "bobbin");
}

VM_SOAK_TEST(real_programs, a_restore_waits_for_the_port_that_the_jobs_own_closed_connection_keeps) {
  turn_on_checkpoints();
  start_movable("job", {"python3", "-uSc", R"(
import os, socket, time
listener = socket.socket(); listener.bind(("127.0.0.1", 0)); listener.listen()
with socket.create_connection(listener.getsockname()): listener.accept()[0].close()
print("ready")
while not os.path.exists("finish"): time.sleep(0.2)
socket.create_connection(listener.getsockname()); print("right"))"});
  save_and_restore("job");
  expect_right("job");
}

// The child opens the FIFO before it starts its program.
VM_TEST(real_programs, a_job_in_the_middle_of_a_vfork_does_not_hang_its_checkpoint) {
  turn_on_checkpoints();
  start_movable("job", {"python3", "-uSc", R"(
import os
os.mkfifo("fifo"); print("ready")
os.posix_spawnp("sh", ["sh", "-c", "until [ -e finish ]; do /bin/true; done; echo right"], os.environ,
                file_actions=[(os.POSIX_SPAWN_OPEN, 3, "fifo", os.O_RDONLY, 0), (os.POSIX_SPAWN_CLOSE, 3)])
os.wait())"});
  EVENTUALLY_EQ(processes_in(cgroup_of("job")).size(), 3);
  expect_refusal(cli({"checkpoint", "job"}), {"vfork"});
  expect_ok(run({{"sh", "-c", ": >" + state_path("work/job/fifo")}}));
  for (int round = 0; round < 3; ++round) expect_ok(cli({"checkpoint", "--check", "job"}));
  expect_right("job");
}

// After a pause its wait has already been taken up once.
VM_TEST(real_programs, tail_outlives_every_kind_of_dump) {
  const Cluster cluster;
  start_movable("job", {"sh", "-c", "echo ready >log; exec tail -f log"}, {"--opportunistic"});
  expect_ok(cli({"pause", "job"}));
  expect_ok(cli({"resume", "job"}));
  EXPECT_EQ(expect_ok(cli({"checkpoint", "--check", "job"})), "job: it can be saved\n");
  EXPECT(!status_of("job")["has_checkpoint"].flag());
  EXPECT_CONTAINS(expect_ok(cli({"explain", "job"})), "last move: checked: it can be saved");
  expect_ok(cli({"checkpoint", "job"}));
  const std::string told = expect_ok(cli({"explain", "job"}));
  EXPECT_CONTAINS(told, "last move: checkpointed: ");
  EXPECT_CONTAINS(told, "it has been saved, so its processes end");
  expect_ok(cli({"restore", "job"}));
  expect_ok(cli({"checkpoint", "job", "--leave-running"}));
  cluster.enter(Node::kB);
  const CriuGate gate("restore");
  Process moving(cluster.relocate_to(Node::kB, "job"));
  gate.await_criu();
  gate.fail_criu();
  expect_refusal(moving.finish(), {"restore failed"});
  cluster.enter(Node::kA);
  save_and_restore("job");
  append_file(state_path("work/job/log"), "right\n");
  EVENTUALLY_EQ(stdout_of("job"), "ready\nright\n");
  EXPECT_EQ(state_of("job"), "RUNNING");
}

VM_SOAK_TEST(real_programs, what_cannot_be_saved_is_refused_with_its_process_and_the_cause) {
  turn_on_checkpoints();
  start_movable("job", {"sh", "-c", R"(exec 3>&1
    (head -c 999999 /dev/zero; echo ready >&3; until [ -e finish ]; do sleep 1; done) | xz -0 >out.xz && xz -t out.xz && echo right)"});
  for (const Words& check : {Words{"--check"}, Words{}})
    expect_refusal(cli(Words{"checkpoint", "job"} + check), {"process 'xz'", "Landlock"});
  expect_right("job");
  for (long group = 1'000'000'000; group < 1'000'000'400; ++group)
    append_file("/etc/group", "g" + std::to_string(group) + ":x:" + std::to_string(group) + ":alice\n");
  start_movable("member", {"sh", "-c", "echo ready; exec sleep infinity"});
  expect_refusal(cli({"checkpoint", "member"}), {"more groups"});
}

// A package upgrade may replace a file before the dump, or after it.
VM_TEST(real_programs, a_job_keeps_its_terminal_its_shared_files_and_files_that_were_replaced) {
  const std::string data = "/var/opt/data";
  make_directory(data);
  make_directory(data + "/disk");
  must(mount("disk", (data + "/disk").c_str(), "tmpfs", 0, "mode=1777"), "mount a disk");
  expect_ok(run({{"chmod", "1777", data}}));
  share_with_jobs(data);
  configure_bobbin("movable.mounts=" + data + ", /not/here");
  turn_on_checkpoints();
  for (const char* copy : {"/etc/early", "/etc/late"}) write_file(copy, "old", 0644);
  start_movable("job", {"python3", "-uSc", R"(
import mmap, os, time
master, slave = os.openpty(); os.write(master, b"typed\n")
held = [open(name) for name in ("/etc/early", "/etc/late")]
mapped = mmap.mmap(held[0].fileno(), 0, prot=mmap.PROT_READ)
output = open("/var/opt/data/output", "w", 1, opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW)); output.write("first\n")
gone = open("/var/opt/data/gone", "w+"); gone.write("kept"); gone.flush(); os.unlink(gone.name)
print("ready")
while not os.path.exists("finish"): time.sleep(0.2)
output.write("second\n"); gone.seek(0)
seen = [each.read() for each in held + [gone]] + [mapped[:], os.read(slave, 9), os.path.ismount("/var/opt/data/disk")]
print("right" if seen == ["old", "old", "kept", b"old", b"typed\n", True] else seen))"});
  const auto replace = [](const std::string& path) {
    must(unlink(path.c_str()), "remove it");
    write_file(path, "newer", 0644);
  };
  replace("/etc/early");
  expect_ok(cli({"checkpoint", "job"}));
  replace("/etc/late");
  expect_ok(cli({"restore", "job"}));
  save_and_restore("job");
  expect_right("job");
  EXPECT_EQ(read_file(data + "/output"), "first\nsecond\n");
  must(umount((data + "/disk").c_str()), "unmount the disk");
  expect_ok(run({{"rm", "-r", data, "/etc/early", "/etc/late"}}));
}

VM_SOAK_TEST(real_programs, a_jvm_sizes_itself_as_in_any_other_container) {
  const auto heap = [](const Words& options) {
    return expect_ok(run_shell("java -XX:+PrintFlagsFinal -version 2>&1 | grep -w MaxHeapSize",
                               options + Words{"--memory", "200M"}));
  };
  EXPECT_EQ(heap({"--movable"}), heap({}));
}

// The account is only in a file that SSSD reads.
VM_SOAK_TEST(real_programs, a_user_from_sssd_keeps_their_name) {
  if (exists("/sys/fs/selinux/enforce"))
    skip("an SSSD that a test starts is in no domain that jobs may call");
  turn_on_checkpoints();
  write_file("/var/lib/extrausers/passwd", "carol:x:42000:42000::/:/bin/sh\n");
  write_file("/var/lib/extrausers/group", "carol:x:42000:\n");
  write_file("/etc/sssd/sssd.conf",
             "[sssd]\nservices=nss\ndomains=lab\n[nss]\nmemcache_timeout=0\n"
             "[domain/lab]\nid_provider=proxy\nproxy_lib_name=extrausers\nauth_provider=none\n",
             0600);
  const std::string sources = read_file("/etc/nsswitch.conf");
  write_file("/etc/nsswitch.conf", "passwd: files sss\ngroup: files sss\nhosts: files\n");
  const Process sssd({{"sssd", "--interactive"}});
  EVENTUALLY_EQ(run({{"id", "-un", "42000"}}).out, "carol\n");
  expect_ok(cli({"run", "-d", "--id", "job", "--user", "carol", "--movable", "--", "python3", "-uSc", R"(
import os, pwd, time
assert pwd.getpwuid(42000).pw_name == "carol"; print("ready")
while not os.path.exists("finish"): time.sleep(0.2)
assert pwd.getpwuid(42000).pw_name == "carol"; print("right"))"}));
  await_ready("job");
  save_and_restore("job");
  expect_right("job");
  expect_ok(cli({"rm", "job"}));
  write_file("/etc/nsswitch.conf", sources);
}

}  // namespace
}  // namespace bobbin::test
