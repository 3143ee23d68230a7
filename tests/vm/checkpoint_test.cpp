// Checkpoints on one node, with the real CRIU.
#include <unistd.h>

#include "tests/system/harness/cluster.h"
#include "tests/system/harness/doctor.h"

namespace bobbin::test {
namespace {

std::string confinement_of(const std::string& id) {
  std::string shown;
  const long pid = status_of(id)["pid"].number();
  for (const char* key : {"Uid", "Gid", "Groups", "NoNewPrivs", "Seccomp", "CapEff", "CapBnd"})
    shown += proc_status(pid, key) + "|";
  for (const char* file : {"memory.max", "pids.max", "cpu.max", "cpu.idle"})
    shown += read_file(cgroup_of(id) + "/" + file);
  return shown + read_file(proc(pid, "oom_score_adj")) + read_file(proc(pid, "limits"));
}

// The offset of each frame of a checkpoint file, and of its end.
std::vector<size_t> frames_of(const std::string& file) {
  std::vector<size_t> offsets = {file.find('\n') + 1};
  while (offsets.back() < file.size()) {
    uint32_t size = 0;
    file.copy(reinterpret_cast<char*>(&size), sizeof size, offsets.back() + 1);
    offsets.push_back(offsets.back() + 5 + size);
  }
  return offsets;
}

VM_TEST(checkpoint, a_restored_job_is_the_same_and_can_be_paused_saved_and_upgraded_again) {
  turn_on_checkpoints();
  EXPECT_CONTAINS(expect_ok(cli({"doctor"})), "CRIU dumped and restored a process");
  start_verifier("job", 8, {"--opportunistic", "--memory", "200M", "--pids", "20", "--cpus", "1"});
  const std::string before = confinement_of("job");
  expect_ok(cli({"checkpoint", "job"}));
  EXPECT_EQ(state_of("job"), "CHECKPOINTED");
  EXPECT(!exists(cgroup_of("job")));
  EXPECT_EQ(Json::parse(expect_ok(cli({"daemon", "status", "--json"})))["allocated"]["memory_bytes"].number(),
            0);
  stop_daemon();
  expect_ok(cli({"restore", "job"}));
  EXPECT_EQ(confinement_of("job"), before);
  EXPECT_EQ(proc_status(status_of("job")["monitor_pid"].number(), "Name"), "bobbin-monitor");
  expect_working("job");
  expect_refusal(cli({"restore", "job"}), {"no checkpoint"});
  expect_ok(cli({"pause", "job"}));
  expect_ok(cli({"checkpoint", "job", "--leave-running"}));
  EXPECT_EQ(state_of("job"), "PAUSED");
  EXPECT(is_frozen("job"));
  expect_refusal(cli({"restore", "job"}), {"PAUSED"});
  expect_ok(cli({"resume", "job"}));
  expect_working("job");
  expect_ok(cli({"kill", "job"}));
  append_file(state_path("logs/job/stdout"), "verified later\n");
  must(unlink(state_path("logs/job/stderr").c_str()), "rotate the log");
  expect_ok(cli({"restore", "job"}));
  expect_verified("job");
  expect_ok(cli({"restore", "job"}));
  expect_ok(cli({"upgrade", "job", "--probation", "0", "--", "sh", "-c", "test -x verifier && exit 3"}));
  EXPECT_EQ(exit_status_of("job"), 3);
  expect_ok(cli({"rm", "job"}));
  EXPECT_EQ(list_directory(state_path("daemon/checkpoints")), Words{});
  expect_no_move_left();
}

VM_TEST(checkpoint, a_restore_keeps_later_results_whether_it_fails_or_not) {
  turn_on_checkpoints();
  start_verifier("job", 1);
  expect_ok(cli({"checkpoint", "job", "--leave-running"}));
  write_file(state_path("work/job/result"), "later\n");
  expect_ok(cli({"kill", "job"}));
  const CriuGate gate("restore");
  Process restoring({{"bobbin", "restore", "job"}});
  gate.await_criu();
  gate.fail_criu();
  expect_refusal(restoring.finish(), {"restore failed"});
  EXPECT_EQ(read_file(state_path("work/job/result")), "later\n");
  expect_ok(cli({"restore", "job"}));
  EXPECT(!exists(state_path("work/job/result")));
  expect_ok(cli({"gc"}));
  EXPECT_EQ(read_file(split(status_of("job")["diagnostics"].text(), ' ').back() + "/result"), "later\n");
}

VM_TEST(checkpoint, one_that_the_last_release_exported_is_restored) {
  expect_ok(run({{"tar", "-xf", std::string(kPrefix) + "/tests/released.tar.gz", "-C", scratch(""),
                  "saved.ckpt", "cluster.key"}}));
  // The job runs its own copy of this resource, whose size depends on how it was built.
  constexpr size_t kVerifiersBytesThen = 937'128;
  stop_daemon();
  use_private_mounts();
  write_file(scratch("verifier"), std::string(kVerifiersBytesThen, '\0'), 0755);
  expect_ok(run({{"mount", "--bind", scratch("verifier"), kVerifier}}));
  forget_mends();
  turn_on_checkpoints({"--join", scratch("cluster.key")});
  expect_ok(cli({"restore", "--import", scratch("saved.ckpt")}));
  expect_working("saved");
  expect_verified("saved");
}

VM_TEST(checkpoint, a_file_is_restored_only_as_it_was_sealed) {
  turn_on_checkpoints();
  add_user("alica", 41500);
  start_verifier("job", 1, {"--env", "SECRET=swordfish"});
  expect_ok(cli({"checkpoint", "job", "--export", scratch("good")}));
  EXPECT_EQ(owner_and_mode(scratch("good")), "0:0 600");
  expect_ok(cli({"rm", "job"}));
  const std::string good = read_file(scratch("good"));
  EXPECT_LACKS(good, "swordfish");
  const auto at = frames_of(good);
  const size_t n = at.size() - 1;
  auto part = [&](size_t first, size_t end) { return good.substr(at[first], at[end] - at[first]); };
  auto flipped = [&](size_t offset) {
    return good.substr(0, offset) + static_cast<char>(good[offset] ^ 1) + good.substr(offset + 1);
  };
  const std::string start = good.substr(0, at[0]);
  const std::vector<std::pair<std::string, std::string>> spoilt = {
      {"an altered context", flipped(at[2] + 9)},
      {"altered files", flipped(at[6] + 9)},
      {"altered images", flipped(at[n - 6] + 9)},
      {"cut short", good.substr(0, good.size() - 100)},
      {"no manifest", start + part(0, n - 2) + part(n - 1, n)},
      {"reordered", start + part(0, n - 6) + part(n - 5, n - 4) + part(n - 6, n - 5) + part(n - 4, n)},
      {"extended", good + "D"},
      {"another user's", std::string(good).replace(good.find("alice"), 5, "alica")}};
  for (const auto& [how, bytes] : spoilt) {
    const Note note(how);
    write_file(scratch("bad"), bytes);
    expect_refusal(cli({"restore", "--import", scratch("bad")}), {"the checkpoint is refused"});
  }
  const std::string key = read_file("/var/opt/bobbin/etc/hadoop/bobbin/cluster.key");
  for (const std::string& each : {"bobbin-cluster-key 1 " + std::string(64, 'a'), key}) {
    EVENTUALLY_EQ(listed_ids(), Words{});
    write_file(scratch("key"), each);
    expect_ok(cli({"setup", "--join", scratch("key")}));
    if (each != key) expect_refusal(cli({"restore", "--import", scratch("good")}), {"another cluster"});
  }
  expect_ok(cli({"cache", "prune"}));
  // As after an upgrade, the installed init is no longer the one that the job runs.
  const std::string init = std::string(kPrefix) + "/libexec/bobbin/bobbin-init";
  const std::string installed = read_file(init);
  stop_daemon();
  write_file(init, read_file(kProbe), 0755);
  const Outcome restored = cli({"restore", "copy", "--import", scratch("good")});
  write_file(init, installed, 0755);
  expect_ok(restored);
  expect_verified("copy");
  expect_no_move_left();
}

// The decoy has the size and the mode that CRIU expects, and is root's alone.
VM_TEST(checkpoint, a_file_or_its_parent_swapped_for_a_symlink_gives_the_job_nothing) {
  turn_on_checkpoints();
  make_directory("/etc/decoy", "root", 0700);
  write_file("/etc/decoy/file", "root's\n", 0600);
  start("job",
        {"sh", "-c",
         "mkdir dir; echo 'mine!!' >dir/file; chmod 600 dir/file; exec 3<dir/file; echo ready; "
         "until [ -e finish ]; do sleep 0.1; done; cat <&3"},
        {"--movable"});
  EVENTUALLY_EQ(stdout_of("job"), "ready\n");
  expect_ok(cli({"checkpoint", "job"}));
  const std::string work = state_path("work/job");
  write_file(work + "/finish", "");
  for (const auto& [name, target] :
       {std::pair{"/dir/file", "/etc/decoy/file"}, std::pair{"/dir", "/etc/decoy"}}) {
    const Note note(name);
    must(rename((work + name).c_str(), (work + "/aside").c_str()), "move it aside");
    expect_ok(run({{"ln", "-s", target, work + name}, "alice"}));
    expect_refusal(cli({"restore", "job"}), {"the restore failed"});
    EXPECT_EQ(state_of("job"), "CHECKPOINTED");
    must(unlink((work + name).c_str()), "remove the link");
    must(rename((work + "/aside").c_str(), (work + name).c_str()), "put it back");
  }
  {
    const ChangedMode taken(work + "/dir/file", "root", 0600);
    expect_refusal(cli({"restore", "job"}), {"dir/file", "may not open"});
  }
  expect_ok(cli({"restore", "job"}));
  EXPECT_EQ(exit_status_of("job"), 0);
  EXPECT_EQ(stdout_of("job"), "ready\nmine!!\n");
  expect_ok(run({{"rm", "-r", "/etc/decoy"}}));
}

VM_TEST(checkpoint, a_job_gains_and_loses_nothing_by_roots_opening_its_descriptors) {
  turn_on_checkpoints();
  const std::string wait = "echo ready >&2; until [ -e finish ]; do sleep 0.5; done";
  start("symbols", {"sh", "-c", "exec 3</proc/kallsyms; echo ready; exec sleep infinity"}, {"--movable"});
  start("pipes", {"sh", "-c", "exec 3</proc/meminfo; (" + wait + "; echo hello >/dev/stdout) | cat"},
        {"--movable"});
  EVENTUALLY_EQ(stdout_of("symbols"), "ready\n");
  expect_refusal(cli({"checkpoint", "symbols"}), {"/proc/kallsyms"});
  EXPECT_EQ(state_of("symbols"), "RUNNING");
  EVENTUALLY_EQ(read_file(state_path("logs/pipes/stderr")), "ready\n");
  expect_ok(cli({"checkpoint", "pipes"}));
  write_file(state_path("work/pipes/finish"), "");
  expect_ok(cli({"restore", "pipes"}));
  EXPECT_EQ(exit_status_of("pipes"), 0);
  EXPECT_EQ(stdout_of("pipes"), "hello\n");
}

VM_SOAK_TEST(checkpoint, an_abstract_listener_is_refused) {
  turn_on_checkpoints();
  start("job",
        {"python3", "-uSc",
         "import socket, time; s = socket.socket(socket.AF_UNIX); s.bind(''); s.listen(); print('ready'); "
         "time.sleep(9999)"},
        {"--movable"});
  EVENTUALLY_EQ(stdout_of("job"), "ready\n");
  expect_refusal(cli({"checkpoint", "job"}), {"abstract"});
}

VM_SOAK_TEST(checkpoint, one_that_fails_or_loses_its_daemon_leaves_the_job_running) {
  turn_on_checkpoints();
  start_verifier("job", 1);
  for (const bool crash : {false, true}) {
    const CriuGate gate("dump");
    Process saving({{"bobbin", "checkpoint", "job"}});
    gate.await_criu();
    EXPECT(is_frozen("job"));
    if (crash) kill_and_wait(daemon_pid());
    crash ? gate.open() : gate.fail_criu();
    expect_refusal(saving.finish(), {crash ? "restarted" : "told to fail"});
    expect_working("job");
  }
  EXPECT_EQ(list_directory(state_path("daemon/checkpoints")), Words{});
  expect_verified("job");
}

}  // namespace
}  // namespace bobbin::test
