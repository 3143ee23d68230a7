#include "tests/system/harness/scheduling.h"

namespace bobbin::test {

Words guaranteed(const std::string& cpus, const std::string& memory) {
  return (cpus.empty() ? Words{} : Words{"--cpus", cpus}) +
         (memory.empty() ? Words{} : Words{"--memory", memory});
}

Words opportunistic(const std::string& cpus, const std::string& memory) {
  return guaranteed(cpus, memory) + Words{"--opportunistic"};
}

void submit(const std::string& id, const Words& options) { start(id, {kProbe, "idle"}, options); }

void start_holding(const std::string& id, const std::string& data, long mebibytes, const Gate& gate,
                   const Words& options) {
  start(id, {kLoad, data, std::to_string(mebibytes), gate.path()}, options);
  EVENTUALLY(!stdout_of(id).empty() || !exists(cgroup_of(id)));
  const Note note(status_of(id).dump());
  EXPECT_EQ(stdout_of(id), "ready\n");
}

void end_job(const std::string& id) { expect_ok(cli({"kill", id})); }

std::string states() {
  Words found;
  for (const Json& container : Json::parse(expect_ok(cli({"ps", "--json"}))).items()) {
    const std::string state = container["state"].text();
    if (state != "COMPLETE") found.push_back(container["id"].text() + ":" + state);
  }
  std::string line;
  for (const std::string& each : sorted(found)) line += (line.empty() ? "" : " ") + each;
  return line;
}

long usage_of(const std::string& id, const std::string& figure) {
  return status_of(id)["usage"][figure].number();
}

void expect_preempted(const std::string& id, const std::string& reason) {
  EVENTUALLY_EQ(state_of(id), "COMPLETE");
  const Json status = status_of(id);
  const Note note(status.dump());
  EXPECT_EQ(status["exit_status"].number(), -102);
  EXPECT(!status["oom_killed"].flag());
  EXPECT_CONTAINS(status["diagnostics"].text(), "preempted");
  EXPECT_CONTAINS(status["diagnostics"].text(), reason);
}

void expect_intact(const std::string& id) {
  const int status = exit_status_of(id);
  const Note note(status_of(id).dump());
  EXPECT_EQ(status, 0);
  EXPECT_EQ(stdout_of(id), "ready\nintact\n");
}

bool has_swap() { return split(read_file("/proc/swaps")).size() > 1; }

std::string doctors_report() {
  const Outcome outcome = cli({"doctor"});
  return outcome.out + outcome.err;
}

}  // namespace bobbin::test
