// Many containers, and many processes in one.
#include "tests/system/harness/node.h"
#include "tests/system/harness/varlink.h"

namespace bobbin::test {
namespace {

int scale() { return in_vm() ? 100 : 1000; }

long count_in_state(const std::string& state) {
  long count = 0;
  for (const Json& container : Json::parse(expect_ok(cli({"ps", "--json"}))).items()) {
    count += container["state"].text() == state ? 1 : 0;
  }
  return count;
}

TEST(scale, a_thousand_containers_run_at_once_and_survive_a_restart) {
  stop_daemon();
  // The usual limit of a login shell, which is too few for a descriptor or two to each container.
  expect_ok(run({{"sh", "-c", "ulimit -Sn 1024; exec bobbin daemon start"}}));
  const Gate gate;
  const auto id = [](int i) { return "job" + std::to_string(i); };
  Varlink first;
  for (int i = 0; i < scale(); ++i) {
    first.call("Run", run_parameters(id(i), "alice", {kProbe, "gate", gate.path(), std::to_string(i % 100)}));
  }
  EXPECT_EQ(count_in_state("RUNNING"), scale());
  EXPECT_EQ(split(expect_ok(cli({"ps"}))).size(), 1 + scale());
  kill_and_wait(daemon_pid());
  EXPECT_EQ(count_in_state("RUNNING"), scale());
  gate.open();
  Varlink second;
  for (int i = 0; i < scale(); ++i) {
    EXPECT_EQ(second.call("Wait", id_parameter(id(i)))["container"]["exit_status"].number(), i % 100);
  }
}

TEST(scale, a_thousand_processes_are_paused_resumed_and_killed) {
  start_probe("job", {"spawn", std::to_string(scale())}, {"--opportunistic", "--isolation", "hadoop"});
  const std::vector<long> pids = processes_in(cgroup_of("job"));
  EXPECT_EQ(pids.size(), 2 + scale());  // with their parent, and the one that copies its logs
  for (const char* verb : {"pause", "resume", "pause"}) {
    expect_ok(cli({verb, "job"}));
    EXPECT_EQ(is_frozen("job"), verb == std::string("pause"));
  }
  expect_ok(cli({"kill", "job"}));
  for (const long pid : pids) EXPECT(!is_alive(pid));
}

TEST(scale, many_foreground_jobs_at_once_each_get_their_own_output_and_status) {
  std::vector<Process> clients;
  for (int i = 0; i < scale() / 10; ++i) {
    clients.emplace_back(job({"/bin/sh", "-c", "echo $0; exit $0", std::to_string(i)}));
  }
  for (int i = 0; i < scale() / 10; ++i)
    EXPECT_EQ(expect_exit(clients[i].finish(), i), std::to_string(i) + "\n");
}

}  // namespace
}  // namespace bobbin::test
