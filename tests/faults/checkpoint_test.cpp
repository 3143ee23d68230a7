// Faults in the operations on checkpoints. CRIU is not traced.
#include <unistd.h>

#include "tests/faults/own_helper.h"
#include "tests/faults/sleeper.h"
#include "tests/system/harness/cluster.h"

namespace bobbin::test {
namespace {

VM_FAULT_TEST(criu_check, "CheckCriu") {
  turn_on_checkpoints();
  sweep.each([](Trial& trial) {
    const auto reply = ask_own_helper(trial, op::CheckCriu{});
    EXPECT((reply && !reply->error) || trial.has_struck());
  });
}

// The job is saved whole, which a restore then proves, or else it goes on as it was.
void play_checkpoint(Trial& trial) {
  start_sleeper({"--movable"});
  if (trial.succeeded(trial.run_armed({{"bobbin", "checkpoint", "job"}}))) expect_ok(cli({"restore", "job"}));
  const long pid = await_sleeper();
  EXPECT(pid != 0 && !is_frozen("job"));
  trial.expect_same("the job", credentials_of(pid), as_alice());
  end_sleeper(pid);
  remove_job();
}

void sweep_checkpoint(Sweep& sweep) {
  turn_on_checkpoints();
  sweep.each(play_checkpoint);
}

VM_FAULT_TEST(criu_dump, "Dump") { sweep_checkpoint(sweep); }
VM_FAULT_TEST(cargo_sealed, "Cargo") { sweep_checkpoint(sweep); }
VM_FAULT_TEST(sockets_silenced, "SilenceSockets") { sweep_checkpoint(sweep); }

void play_import(Trial& trial) {
  trial.arm();
  const Outcome restored = cli({"restore", "--import", scratch("saved")});
  EVENTUALLY_EQ(list_directory(state_path("images")), Words{});
  trial.disarm();
  const long pid = trial.succeeded(restored) ? await_sleeper() : 0;
  if (restored.status == 0) {
    expect_confined(trial, pid, as_isolated_alice());
    end_sleeper(pid);
  }
  EVENTUALLY_EQ(processes_in(cgroup_of("job")), std::vector<long>{});
  remove_job();
}

void sweep_import(Sweep& sweep) {
  turn_on_checkpoints();
  start_sleeper({"--movable"});
  expect_ok(cli({"checkpoint", "job", "--export", scratch("saved")}));
  remove_job();
  sweep.each(play_import);
}

VM_FAULT_TEST(criu_images_received, "ReceiveDump") { sweep_import(sweep); }
VM_FAULT_TEST(criu_restore, "Restore") { sweep_import(sweep); }
VM_FAULT_TEST(criu_images_discarded, "DiscardImages") { sweep_import(sweep); }
VM_FAULT_TEST(cargo_unsealed, "Cargo") { sweep_import(sweep); }

}  // namespace
}  // namespace bobbin::test
