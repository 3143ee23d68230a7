// The checkpoints that a shutdown or a preemption makes. tests/vm/reboot has the real reboot.
#include <unistd.h>

#include <csignal>

#include "tests/system/harness/cluster.h"
#include "tests/system/harness/nodemanager.h"
#include "tests/system/harness/scheduling.h"

namespace bobbin::test {
namespace {

VM_TEST(parking, jobs_that_are_saved_for_a_reboot_keep_their_room_their_pause_and_their_usage) {
  configure_bobbin("capacity.cpus=1");
  turn_on_checkpoints();
  start_verifier("paused", 1, opportunistic("1"));
  expect_ok(cli({"pause", "paused"}));
  start_verifier("running", 8, guaranteed("1"));
  submit("queued", guaranteed("1"));
  submit("plain", {});
  const Json before = status_of("running")["usage"];
  const Outcome saved = cli({"checkpoint", "--all"});
  EXPECT_EQ(saved.status, 1);
  EXPECT_CONTAINS(saved.out, "plain: failed: checkpoint plain: it is not movable");
  stop_daemon();
  EXPECT_EQ(states(), "paused:CHECKPOINTED plain:RUNNING queued:QUEUED running:CHECKPOINTED");
  EXPECT_CONTAINS(expect_ok(cli({"restore", "--all"})), "paused: it is paused and has no room");
  EXPECT_EQ(states(), "paused:CHECKPOINTED plain:RUNNING queued:QUEUED running:RUNNING");
  EXPECT_GE(usage_of("running", "memory_peak_bytes"), before["memory_peak_bytes"].number());
  EXPECT(status_of("running")["usage"]["cpu_seconds"].real() >= before["cpu_seconds"].real());
  expect_verified("running");
  expect_ok(cli({"rm", "--force", "queued"}));
  expect_ok(cli({"resume", "paused"}));
  EXPECT_EQ(state_of("paused"), "RUNNING");
  expect_verified("paused");
}

VM_TEST(parking, a_victim_whose_memory_is_needed_goes_to_disk_and_comes_back_when_it_has_room) {
  configure_bobbin("capacity.memory=128M");
  turn_on_checkpoints();
  start_verifier("victim", 48, opportunistic("", "100M"));
  const Gate gate;
  start_holding("g", "random", 100, gate, guaranteed("", "120M"));
  EVENTUALLY_EQ(states(), "g:RUNNING victim:CHECKPOINTED");
  EXPECT_EQ(status_of("victim")["saved_for"].text(), "preemption");
  stop_daemon();
  gate.open();
  expect_intact("g");
  expect_working("victim");
  expect_verified("victim");
}

VM_SOAK_TEST(parking, a_shutdown_catches_a_job_that_is_being_restored_and_one_that_is_on_disk) {
  configure_bobbin("capacity.memory=128M");
  turn_on_checkpoints();
  start_verifier("victim", 48, opportunistic("", "100M"));
  start_verifier("job", 1);
  const Gate gate;
  start_holding("g", "random", 100, gate, guaranteed("", "120M"));
  expect_ok(cli({"checkpoint", "job"}));
  EVENTUALLY_EQ(state_of("victim"), "CHECKPOINTED");
  const CriuGate criu("restore");
  Process restoring({{"bobbin", "restore", "job"}});
  criu.await_criu();
  Process saving({{"bobbin", "checkpoint", "--all"}});
  EVENTUALLY_EQ(status_of("victim")["saved_for"].text(), "shutdown");
  criu.open();
  expect_exit(saving.finish(), 1);
  gate.open();
  expect_intact("g");
  EXPECT_EQ(states(), "job:CHECKPOINTED victim:CHECKPOINTED");
  expect_ok(cli({"restore", "--all", "--at-boot"}));
  for (const char* id : {"job", "victim"}) expect_verified(id);
}

VM_SOAK_TEST(parking, a_nodemanagers_container_that_cannot_be_restored_ends) {
  configure_bobbin("yarn.isolation=movable");
  turn_on_checkpoints();
  const YarnContainer container("exec >out 2>&1; echo ready; exec sleep infinity");
  Process launch(container.launch());
  EVENTUALLY_EQ(read_file(container.work_dir + "/out"), "ready\n");
  expect_ok(cli({"checkpoint", "--all"}));
  const CriuGate criu("restore");
  Process restoring({{"bobbin", "restore", "--all", "--at-boot"}});
  criu.await_criu();
  criu.fail_criu();
  EXPECT_CONTAINS(expect_exit(restoring.finish(), 1), container.id + ": failed");
  expect_exit(launch.finish(), 137);
}

VM_SOAK_TEST(parking, a_victim_that_cannot_be_saved_is_preempted) {
  configure_bobbin("capacity.memory=128M");
  turn_on_checkpoints();
  start_verifier("victim", 48, opportunistic("", "100M"));
  const CriuGate criu("dump");
  const Gate gate;
  start_holding("g", "random", 100, gate, guaranteed("", "120M"));
  criu.await_criu();
  criu.fail_criu();
  expect_preempted("victim", "ran short of memory");
}

// The NodeManager's executor and cgroup go, as in a reboot. It then polls the pid that it finds, or had.
VM_TEST(parking, a_nodemanager_finds_its_container_again_with_its_limit_and_its_real_status) {
  const YarnHierarchy hierarchy("[bobbin]\nyarn.isolation=movable");
  turn_on_checkpoints();
  const std::string log = log_root(2) + "/" + kApplication + "/" + yarn_id() + "/stdout";
  YarnContainer container("exec >" + log +
                          " 2>&1; echo ready; until [ -e finish ]; do sleep 0.5; done; echo right; exit 7");
  const std::string cgroup = hierarchy.add(container, "memory");
  write_file(cgroup + "/memory.max", "104857600");
  Process launch(container.launch());
  EVENTUALLY_EQ(read_file(log), "ready\n");
  const long pid = container.pid();
  expect_ok(cli({"checkpoint", "--all"}));
  kill_and_wait(launch.pid());
  stop_daemon();
  must(rmdir(cgroup.c_str()), "remove the cgroup");
  expect_ok(signal_pid(pid, 0));
  expect_ok(cli({"restore", "--all", "--at-boot"}));
  EXPECT_EQ(read_file(cgroup + "/memory.max"), "104857600\n");
  EXPECT(is_alive(container.pid()) && !exists(container.pid_file + ".exitcode"));
  for (const long each : {pid, container.pid()}) expect_ok(signal_pid(each, 0));
  write_file(container.work_dir + "/finish", "");
  EVENTUALLY_EQ(container.exit_code(), "7");
  EXPECT_EQ(read_file(log), "ready\nright\n");
  EVENTUALLY_EQ(signal_pid(pid, 0).status, 9);
  EVENTUALLY_EQ(run({{"rmdir", cgroup}}).status, 0);
}

}  // namespace
}  // namespace bobbin::test
