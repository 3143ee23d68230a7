// Faults in the operations on a container that is there already.
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "tests/faults/sleeper.h"
#include "tests/system/harness/nodemanager.h"
#include "tests/system/harness/scheduling.h"
#include "tests/system/harness/swap.h"

namespace bobbin::test {
namespace {

Command order(const std::string& verb, const Words& options = {}) {
  return {Words{"bobbin", verb, "job"} + options};
}

void expect_paused(bool paused) {
  EVENTUALLY_EQ(state_of("job"), paused ? "PAUSED" : "RUNNING");
  EXPECT_EQ(is_frozen("job"), paused);
}

void expect_unharmed(Trial& trial, long pid) {
  expect_confined(trial, pid, as_isolated_alice());
  end_sleeper(pid);
  remove_job();
}

FAULT_TEST(freeze, "Freeze") {
  configure_bobbin("pause.reclaim=false");
  sweep.each([](Trial& trial) {
    const long pid = start_sleeper();
    expect_paused(trial.succeeded(trial.run_armed(order("pause"))));
    expect_ok(run(order("resume")));
    expect_unharmed(trial, pid);
  });
}

// The daemon goes on trying a thaw, whatever it has told the client.
FAULT_TEST(thaw, "Thaw") {
  configure_bobbin("pause.reclaim=false");
  sweep.each([](Trial& trial) {
    const long pid = start_sleeper();
    expect_ok(run(order("pause")));
    if (trial.succeeded(trial.run_armed(order("resume")))) EXPECT(!is_frozen("job"));
    expect_paused(false);
    expect_unharmed(trial, pid);
  });
}

// A repeat of a request that had done its work may find the job gone, so an error proves nothing.
FAULT_TEST(signal, "Signal") {
  sweep.each([](Trial& trial) {
    const long pid = start_sleeper();
    if (!trial.succeeded(trial.run_armed(order("kill", {"--signal", "USR1"}))))
      kill(static_cast<pid_t>(pid), SIGUSR1);
    EXPECT_EQ(exit_status_of("job"), kSleepersStatus);
    remove_job();
  });
}

// The command shows its own confinement: it has all of that, or it has not run.
FAULT_TEST(exec, "Exec") {
  const std::string script =
      "grep -E '^(Uid|Gid|Groups|Cap...|NoNewPrivs|Seccomp):' /proc/self/status | tr -s '\\t' ' '; "
      "cat /proc/self/cgroup /proc/self/limits /proc/self/oom_score_adj /proc/1/comm; ls /proc/self/fd";
  sweep.each([&](Trial& trial) {
    const long pid = start_sleeper();
    const Outcome entered = trial.run_armed(order("exec", {"--", "sh", "-c", script}));
    if (trial.succeeded(entered))
      trial.expect_same("the command", split(entered.out),
                        {"NoNewPrivs: 1", "Seccomp: 2", "bobbin-init", "1000"});
    if (entered.status != 0) EXPECT_EQ(entered.out, "");
    expect_unharmed(trial, pid);
  });
}

FAULT_TEST(kill, "Kill") {
  sweep.each([](Trial& trial) {
    const long pid = start_sleeper();
    if (trial.succeeded(trial.run_armed(order("kill", {"--signal", "KILL"})))) EXPECT(!is_alive(pid));
    EXPECT_EQ(exit_status_of("job"), 128 + SIGKILL);
    remove_job();
  });
}

FAULT_TEST(release, "Release") {
  sweep.each([](Trial& trial) {
    const long pid = start_sleeper();
    trial.arm();
    end_sleeper(pid);
    remove_job();
  });
}

FAULT_TEST(release_of_a_service, "Release") {
  sweep.each([](Trial& trial) {
    start("job", {}, {"--service"});
    expect_ok(trial.run_armed(order("rm", {"-f"})));
  });
}

// A change that is refused leaves the old allocation, whole.
FAULT_TEST(set_allocation, "SetAllocation") {
  sweep.each([](Trial& trial) {
    const long pid = start_sleeper();
    const Words before = confinement_of(pid, cgroup_of("job"));
    const Command update =
        order("update", {"--memory", "96M", "--cpus", "0.5", "--pids", "60", "--guaranteed"});
    if (!trial.succeeded(trial.run_armed(update))) {
      EXPECT_EQ(confinement_of(pid, cgroup_of("job")), before);
      expect_ok(run(update));
    }
    expect_confined(trial, pid, {"pids.max 60", "cpu.idle 0"});
    end_sleeper(pid);
    remove_job();
  });
}

long start_unlimited_sleeper() {
  expect_ok(run(job({"/bin/sh", "-c", kSleeperScript}, {"-d", "--id", "job"})));
  return await_sleeper();
}

HOST_TEST(injection, an_update_that_never_reached_the_kernel_leaves_the_job_its_swap) {
  const long pid = start_unlimited_sleeper();
  const Words before = confinement_of(pid, cgroup_of("job"));
  Sweep sweep("SetAllocation", 0);
  Trial trial(sweep, "fail", "1.1:flock:1");
  expect_refusal(trial.run_armed(order("update", {"--memory", "96M"})), {"Input/output error"});
  EXPECT_EQ(confinement_of(pid, cgroup_of("job")), before);
}

// A job that has had a memory limit stays barred from swap while it runs.
FAULT_TEST(set_first_limits, "SetAllocation") {
  const auto limits = [](long pid) {
    Words lines = confinement_of(pid, cgroup_of("job"));
    std::erase_if(lines, [](const std::string& line) { return contains(line, "swap"); });
    return lines;
  };
  sweep.each([&](Trial& trial) {
    const long pid = start_unlimited_sleeper();
    const Words before = limits(pid);
    const Outcome updated =
        trial.run_armed(order("update", {"--memory", "96M", "--cpus", "0.5", "--pids", "60"}));
    if (!trial.succeeded(updated)) EXPECT_EQ(limits(pid), before);
    end_sleeper(pid);
    remove_job();
  });
}

// The update cannot lock the job's record, and its undoing then waits for that lock.
HOST_TEST(injection, a_failed_update_is_undone_before_the_next_begins) {
  configure_bobbin("capacity.cpus=3");
  start_sleeper();
  const Descriptor record = open_path(state_path("helper/job"), O_RDONLY);
  must(flock(record.get(), LOCK_EX), "lock the record");
  const std::string inode = ":" + show(stat_of(state_path("helper/job")).st_ino) + " ";
  const auto is_waiter = [&](const std::string& line) {
    return contains(line, "->") && contains(line, inode);
  };
  const Command update = order("update", {"--cpus", "2", "--pids", "60"});
  Sweep sweep("SetAllocation", 0);
  Trial trial(sweep, "fail", "1.1:flock:1");
  trial.arm();
  Process failing(update);
  EVENTUALLY(std::ranges::any_of(split(read_file("/proc/locks"), '\n'), is_waiter));
  trial.disarm();
  expect_refusal(run(update), {"another update is under way"});
  submit("neighbour", guaranteed("2"));
  EVENTUALLY_EQ(states(), "job:RUNNING neighbour:RUNNING");
  must(flock(record.get(), LOCK_UN), "unlock the record");
  expect_refusal(failing.finish(), {"Input/output error"});
  end_job("neighbour");
  expect_ok(run(update));
  EXPECT_EQ(read_file(cgroup_of("job", "pids") + "/pids.max"), "60\n");
}

FAULT_TEST(deny_devices, "DenyDevices") {
  const YarnHierarchy hierarchy("[gpu]\nmodule.enabled=true\ngpu.major-device-number=1");
  sweep.each([&](Trial& trial) {
    YarnContainer container("for each in zero full random; do : </dev/$each && echo $each; done; true");
    const std::string cgroup = hierarchy.add(container, "devices");
    const Command deny = executor({"--module-gpu", "--container_id", container.id, "--excluded_gpus", "5,7"});
    if (trial.succeeded(trial.run_armed(deny))) {
      EXPECT_EQ(expect_ok(run(container.launch())), "random\n");
      remove_job(container.id);
      expect_ok(run({{"rm", "-rf", container.work_dir}}));
    }
    must(rmdir(cgroup.c_str()), "remove " + cgroup);
  });
}

// A reclaim lifts the rule that the job may not swap. However it ends, the rule must be back.
void play_reclaim(Trial& trial) {
  const long pid = start_sleeper();
  const Words before = confinement_of(pid, cgroup_of("job"));
  trial.arm();
  expect_ok(run(order("pause", {"--swap-out"})));
  trial.await_part();
  trial.disarm();
  expect_ok(run(order("resume")));
  EVENTUALLY_EQ(confinement_of(pid, cgroup_of("job")), before);
  end_sleeper(pid);
  remove_job();
}

FAULT_TEST(reclaim, "Reclaim") { sweep.each(play_reclaim); }
VM_FAULT_TEST(reclaim_on_cgroup_v2, "Reclaim") { sweep.each(play_reclaim); }

// It is only advice, so the job goes on however it ends.
VM_FAULT_TEST(swap_in, "SwapIn") {
  const Swap swap = Swap::on_disk(64);
  sweep.each([](Trial& trial) {
    const long pid = start_sleeper();
    expect_ok(run(order("pause", {"--swap-out"})));
    EVENTUALLY(usage_of("job", "swap_bytes") > 0 && !is_being_reclaimed("job"));
    trial.arm();
    expect_ok(run(order("resume")));
    trial.await_part();
    trial.disarm();
    expect_unharmed(trial, pid);
  });
}

}  // namespace
}  // namespace bobbin::test
