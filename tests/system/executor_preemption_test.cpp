// What the YARN plug-in asks of Bobbin when a queue preempts, and what an operator then sees.
#include <csignal>

#include "tests/system/harness/doctor.h"
#include "tests/system/harness/nodemanager.h"

namespace bobbin::test {
namespace {

Outcome plug_in(const std::string& verb, const YarnContainer& container, const Words& more = {}) {
  return cli(Words{verb, "--nodemanager", container.id} + more, kServiceUser);
}

Process launch(const YarnContainer& container) {
  container.describe(R"({"version":1,"execution_type":"GUARANTEED","memory_bytes":1073741824,"vcores":3})");
  Process process(container.launch());
  process.wait_for_output("ready\n");
  return process;
}

double metric(const std::string& series) {
  return std::stod(field(expect_ok(cli({"metrics"})), "bobbin_" + series));
}
double outcomes(const std::string& name) {
  return metric("preemption_outcomes_total{outcome=\"" + name + "\"}");
}

std::string priority_of(const YarnContainer& container) {
  return read_file(proc(container.pid(), "oom_score_adj")) +
         read_file(cgroup_of(container.id, "cpu") + "/cpu.idle");
}

TEST(executor_preemption, a_demotion_and_a_promotion_reach_the_kernel_even_while_it_is_paused) {
  const YarnContainer container("echo ready; exec sleep 1000");
  const Process running = launch(container);
  const std::string guaranteed = priority_of(container);
  expect_ok(plug_in("update", container, {"--opportunistic"}));
  EVENTUALLY_EQ(priority_of(container), "1000\n1\n");
  expect_ok(plug_in("pause", container));
  expect_ok(plug_in("update", container, {"--guaranteed"}));
  stop_daemon();
  expect_ok(plug_in("resume", container));
  EVENTUALLY_EQ(priority_of(container), guaranteed);
  expect_ok(plug_in("pause", container));
  EVENTUALLY_EQ(read_file(proc(container.pid(), "oom_score_adj")), "1000\n");
}

TEST(executor_preemption, ps_top_and_explain_show_the_application_and_who_has_its_room) {
  const YarnContainer container("echo ready; exec sleep 1000");
  const Process running = launch(container);
  for (const Words& command : {Words{"ps"}, Words{"top", "--interval", "100ms"}}) {
    for (const char* part : {kApplication, "AGE", "1 GiB, 3 CPUs"})
      EXPECT_CONTAINS(expect_ok(cli(command)), part);
  }
  EXPECT_CONTAINS(expect_ok(cli({"top", "--interval", "100ms"})), "allocated: 1 GiB of");
  const std::string winner = "container_1700000000000_0002_01_000007";
  expect_ok(plug_in("pause", container, {"--for", winner}));
  EXPECT_EQ(metric("allocated_memory_bytes"), 0.0);
  stop_daemon();
  EXPECT_CONTAINS(expect_ok(cli({"explain", container.id})), "preempted for: " + winner);
  EXPECT_CONTAINS(expect_ok(cli({"explain", container.id}, "alice")), "it was preempted");
  EXPECT_LACKS(expect_ok(cli({"explain", container.id}, "alice")), winner);
}

TEST(executor_preemption, metrics_count_each_outcome_and_the_work_that_was_saved) {
  stop_daemon();
  const YarnContainer paused("/var/opt/bobbin/tests/load work 200 >/dev/null; echo ready; exec sleep 1000",
                             1);
  Process first = launch(paused);
  for (const char* verb : {"pause", "resume", "pause", "resume", "pause"}) expect_ok(plug_in(verb, paused));
  EVENTUALLY(metric("preemption_paused_seconds_total") > 0.05);
  EXPECT_GE(metric("preemption_saved_cpu_seconds_total"), 0.2);
  EXPECT_LE(metric("preemption_saved_cpu_seconds_total"),
            status_of(paused.id)["usage"]["cpu_seconds"].real() + 0.001);
  expect_ok(plug_in("preempt", paused, {"it was too long"}));
  expect_exit(first.finish(), 137);
  EXPECT_EQ(expect_ok(plug_in("preempted", paused)), "preempted: it was too long\n");

  const YarnContainer killed("echo ready; exec sleep 1000", 2);
  const YarnContainer released("echo ready; exec sleep 1000", 3);
  for (const YarnContainer* each : {&killed, &released}) {
    Process running = launch(*each);
    if (each == &killed) expect_ok(plug_in("preempt", killed, {"its queue"}));
    expect_ok(signal_pid(each->pid(), SIGTERM));
    running.finish();
  }
  EXPECT_EQ(expect_ok(plug_in("preempted", released)), "");
  EXPECT_EQ(std::vector{outcomes("resumed"), outcomes("killed_after_pause"), outcomes("killed")},
            std::vector{2.0, 1.0, 1.0});
  EXPECT_EQ(metric(R"(endings_total{outcome="preempted"})"), 2.0);
  EXPECT_EQ(metric(R"(endings_total{outcome="killed"})"), 1.0);
}

TEST(executor_preemption, a_jobs_configuration_is_read_as_its_user_and_only_for_managers) {
  write_file(scratch("roots"), "secret", 0600);
  const YarnContainer container("umask 077; echo own >job.xml; ln -s " + scratch("roots") +
                                " link; mkfifo pipe; echo ready; exec sleep 1000");
  const Process running = launch(container);
  EXPECT_EQ(expect_ok(plug_in("read", container, {"job.xml"})), "own\n");
  expect_refusal(plug_in("read", container, {"link"}), {"Permission denied"});
  expect_refusal(plug_in("read", container, {"pipe"}), {"not a regular file"});
  for (const char* verb : {"read", "preempt"})
    expect_exit(cli({verb, "--nodemanager", container.id, "job.xml"}, "alice"), 125);
}

TEST(executor_preemption, doctor_accepts_the_printed_settings_and_names_each_that_is_missing) {
  const std::string all =
      expect_ok(cli({"settings", "nodemanager"})) + expect_ok(cli({"settings", "resourcemanager"}));
  write_yarn_site(all);
  for (const char* good : {"this node pauses", "victims paused"})
    EXPECT_EQ(finding_with(examine(0, {"--quick"}), good).status, "ok");
  int missing = 0;
  for (size_t at = 0; (at = all.find("<name>", at)) != std::string::npos; ++at, ++missing) {
    const std::string name = all.substr(at + 6, all.find("</name>", at) - at - 6);
    write_yarn_site(std::string(all).insert(at + 6, "not."));
    const Finding finding = finding_with(examine(0, {"--quick"}), "lacks " + name + "=");
    EXPECT_CONTAINS(finding.status + finding.message,
                    name.starts_with("yarn.nodemanager") ? "warnthis node kills" : "warna Resource");
  }
  EXPECT_EQ(missing, 8);
  expect_refusal(cli({"settings", "flink"}), {"flink", "spark"});
}

}  // namespace
}  // namespace bobbin::test
