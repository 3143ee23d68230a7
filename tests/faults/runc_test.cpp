// Faults in the launch of a runc container, and in traffic control.
#include "tests/system/harness/runc.h"

#include "tests/faults/own_helper.h"

namespace bobbin::test {
namespace {

VM_FAULT_TEST(runc_launch, "LaunchRunc") {
  const Words layers = use_runc();
  sweep.each([&](Trial& trial) {
    const YarnContainer container(
        "cat /who; id -u; touch /x 2>&1; grep -E 'NoNewPrivs|Seccomp:' /proc/self/status");
    const Outcome outcome = trial.run_armed(runc_launch(container, layers));
    if (trial.succeeded(outcome) || !outcome.out.empty())
      trial.expect_same("the job's view", split(outcome.out), {"upper"});
    cli({"rm", "-f", container.id});
    container.delete_launch_files();
    EVENTUALLY_EQ(expect_ok(run({{"losetup", "--all"}})), "");
  });
}

VM_FAULT_TEST(shape, "Shape") {
  const ShapedCard card;
  sweep.each([](Trial& trial) {
    const auto reply = ask_own_helper(trial, op::Shape{{TrafficVerb::kShowRoot, "lo"}});
    if (reply && !reply->error) return trial.expect_same("the list", split(reply->output));
    EXPECT(trial.has_struck());
  });
}

}  // namespace
}  // namespace bobbin::test
