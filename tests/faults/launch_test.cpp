// Faults on the way from a request to a running job.
#include <unistd.h>

#include <csignal>

#include "tests/faults/sleeper.h"
#include "tests/system/harness/children.h"
#include "tests/system/harness/nodemanager.h"

namespace bobbin::test {
namespace {

void sweep_launch(Sweep& sweep, const std::string& isolation) {
  append_file("/etc/group", "friends:x:41900:alice\n");
  const Words wanted = (isolation == "hadoop" ? as_alice() : as_isolated_alice()) + Words{"group 41900"};
  sweep.each([&](Trial& trial) { play_launch(trial, {"--isolation", isolation}, wanted); });
}

FAULT_TEST(launch_at_hadoops_level, "Launch") { sweep_launch(sweep, "hadoop"); }
FAULT_TEST(launch_at_the_standard_level, "Launch") { sweep_launch(sweep, "standard"); }
FAULT_TEST(launch_at_the_movable_level, "LaunchMovable") { sweep_launch(sweep, "movable"); }
VM_FAULT_TEST(launch_on_cgroup_v2, "Launch") { sweep_launch(sweep, "standard"); }
FAULT_TEST(init_at_hadoops_level, "bobbin-init") { sweep_launch(sweep, "hadoop"); }
FAULT_TEST(init_at_the_standard_level, "bobbin-init") { sweep_launch(sweep, "standard"); }
FAULT_TEST(start_of_the_helper, "bobbin-helper") { sweep_launch(sweep, "standard"); }

// The ban names the uid's first name, so it takes a second look-up to find that it covers the alias.
FAULT_TEST(launch_for_a_banned_user, "Launch") {
  add_user("alias", uid_of("bob"));
  configure("banned.users=bob");
  sweep.each([](Trial& trial) {
    const Outcome outcome = trial.run_armed({{"bobbin", "run", "--user", "alias", "--", "echo", "ran"}});
    trial.expect_same("the outcome", {show(outcome.status), outcome.out}, {"125", ""});
  });
}

FAULT_TEST(launch_of_a_service, "LaunchService") {
  sweep.each([](Trial& trial) {
    const Words options = {"-d", "--id", kServiceId, "--service", "--opportunistic", "--pids", "50"};
    if (trial.succeeded(trial.run_armed(job({}, options)))) {
      const Json status = status_of(kServiceId);
      const std::string cgroup = status["cgroup"].text();
      trial.expect_same("the service", confinement_of(status["pid"].number(), cgroup), as_isolated_alice());
      trial.expect_same("its cgroups", tree_of(cgroup));
      start_shells(1, "id -un; exec sleep 10000");
    }
    remove_job(kServiceId);
  });
}

void finish_yarn_launch(Trial& trial, const YarnContainer& container, Process& client) {
  const long pid = await_sleeper(container.id);
  if (pid != 0) {
    expect_confined(trial, pid, as_alice(), container.id);
    trial.expect_same("its directory", tree_of(container.work_dir));
    kill(static_cast<pid_t>(pid), SIGUSR1);
  }
  const Outcome outcome = client.finish();
  if (pid == 0) EXPECT(!trial.succeeded(outcome) && !contains(outcome.out, "ran\n"));
  if (pid == 0) return;
  EXPECT_EQ(expect_exit(outcome, kSleepersStatus), "ran\n");
  EXPECT_EQ(container.exit_code(), show(kSleepersStatus));
}

FAULT_TEST(launch_into_a_nodemanagers_cgroup, "Launch") {
  const YarnHierarchy hierarchy;
  sweep.each([&](Trial& trial) {
    YarnContainer container(kSleeperScript);
    const std::string cgroup = hierarchy.add(container, "cpu");
    trial.arm();
    Process client(container.launch());
    EVENTUALLY(exists(container.pid_file) || !is_alive(client.pid()));
    trial.disarm();
    finish_yarn_launch(trial, container, client);
    remove_job(container.id);
    must(rmdir(cgroup.c_str()), "remove " + cgroup);
    expect_ok(run({{"rm", "-rf", local_dir(1), local_dir(2), log_root(1), log_root(2)}}));
  });
}

}  // namespace
}  // namespace bobbin::test
