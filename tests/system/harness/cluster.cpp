#include "tests/system/harness/cluster.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "tests/system/harness/selinux.h"

namespace bobbin::test {
namespace {

constexpr const char* kGates = "/var/opt/bobbin/gates";
constexpr const char* kPort = "7470";

constexpr const char* kGatedCriu = R"(#!/bin/sh
gate=/var/opt/bobbin/gates/$1
if [ -e "$gate" ]; then
  : >"$gate.reached"
  while [ -e "$gate" ]; do sleep 0.1; done
  if [ -e "$gate.fail" ]; then rm "$gate.fail"; echo 'Error (test): it was told to fail'; exit 1; fi
fi
exec /usr/sbin/criu "$@"
)";

std::vector<Descriptor> namespaces_of(long pid) {
  std::vector<Descriptor> all;
  for (const char* kind : {"ns/net", "ns/uts", "ns/mnt"}) all.push_back(open_path(proc(pid, kind), O_RDONLY));
  return all;
}

long journal_size(const std::string& id) {
  return stat_of(status_of(id)["work_dir"].text() + "/journal").st_size;
}

}  // namespace

Command lab_tool(const std::string& tool, const Words& arguments) {
  const char* stage = std::getenv("BOBBIN_TEST_STAGE");
  if (stage == nullptr) fail("BOBBIN_TEST_STAGE is not set");
  const Words program = {"env", "BOBBIN_TEST_CGROUP=" + cgroup_parent(),
                         std::string("BOBBIN_TEST_STAGE=") + stage,
                         std::string(kPrefix) + "/tests/lab/" + tool};
  return {program + (tool == "sandbox" ? Words{stage} : Words{}) + arguments};
}

void turn_on_checkpoints(const Words& options) {
  expect_ok(run({{"rm", "-rf", kGates}}));
  make_directory(kGates);
  const std::string criu = std::string(kGates) + "/criu";
  if (in_vm()) write_file(criu, kGatedCriu, 0755);
  share_with_jobs(kGates);
  configure_bobbin("checkpoint.criu=" + criu + "\n");
  expect_ok(cli(Words{"setup"} + options));
}

CriuGate::CriuGate(const std::string& action) : directory_(open_path(kGates, O_RDONLY)), action_(action) {
  unlinkat(directory_.get(), (action_ + ".reached").c_str(), 0);
  must(mknodat(directory_.get(), action_.c_str(), S_IFREG | 0644, 0), "make the gate");
}

void CriuGate::await_criu() const {
  EVENTUALLY(faccessat(directory_.get(), (action_ + ".reached").c_str(), F_OK, 0) == 0);
}

void CriuGate::open() const { unlinkat(directory_.get(), action_.c_str(), 0); }

void CriuGate::fail_criu() const {
  must(mknodat(directory_.get(), (action_ + ".fail").c_str(), S_IFREG | 0644, 0), "mark the gate");
  open();
}

void start_verifier(const std::string& id, int mebibytes, const Words& options) {
  start(id, {"./verifier", std::to_string(mebibytes)},
        Words{"--movable", "--resource", std::string("verifier=") + kVerifier} + options);
  EVENTUALLY(exists(state_path("logs/" + id + "/stdout")) &&
             stat_of(state_path("logs/" + id + "/stdout")).st_size > 0);
}

void expect_working(const std::string& id) {
  EVENTUALLY_EQ(state_of(id), "RUNNING");
  const long before = journal_size(id);
  EVENTUALLY(journal_size(id) > before);
}

void expect_verified(const std::string& id) {
  write_file(status_of(id)["work_dir"].text() + "/finish", "");
  const int status = exit_status_of(id);
  const Outcome logs = cli({"logs", id});
  EXPECT_EQ(logs.err, "");
  EXPECT_EQ(status, 42);
  EXPECT(logs.out.starts_with("ready\nverified "));
}

Node other(Node node) { return node == Node::kA ? Node::kB : Node::kA; }

std::string address_of(Node node) { return std::string(node == Node::kA ? "node-a:" : "node-b:") + kPort; }

Cluster::Cluster(const std::string& settings)
    : home_(namespaces_of(getpid())),
      nodes_(lab_tool(
          "two-nodes",
          {"sh", "-c",
           R"(printf '%s\n' "$BOBBIN_TEST_NODE_A" "$BOBBIN_TEST_NODE_B" "$BOBBIN_TEST_CGROUP" up; cat)"})) {
  nodes_.wait_for_output("\nup\n");
  for (const std::string& line : split(nodes_.out())) descriptions_.push_back(split(line, ' '));
  enter(Node::kA);
  configure_bobbin(settings + "\nrelocate.trial.ms=1000");
  turn_on_checkpoints({"--checkpoints", "--listen", kPort});
  const std::string key = read_file(std::string(kPrefix) + "/etc/hadoop/bobbin/cluster.key");
  enter(Node::kB);
  configure_bobbin(settings + "\nrelocate.trial.ms=1000");
  write_file(scratch("key"), key, 0600);
  turn_on_checkpoints({"--join", scratch("key"), "--listen", kPort});
  enter(Node::kA);
}

// A daemon that the test started is in the test's own cgroup, and would outlive its node.
Cluster::~Cluster() {
  try {
    for (const Node node : {Node::kA, Node::kB}) enter(node), cli({"daemon", "stop"});
  } catch (...) {  // NOLINT(bugprone-empty-catch): as below
  }
  for (const Descriptor& each : home_) setns(each.get(), 0);
  setenv("BOBBIN_TEST_CGROUP", descriptions_[2][0].c_str(), 1);
  try {
    nodes_.finish();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the sandbox removes what is left
  }
}

void Cluster::enter(Node node) const {
  const Words& description = descriptions_.at(static_cast<size_t>(node));
  for (const Descriptor& each : namespaces_of(std::stol(description.at(0))))
    must(setns(each.get(), 0), "enter the node");
  setenv("BOBBIN_TEST_CGROUP", description.at(1).c_str(), 1);
}

Command Cluster::relocate_to(Node node, const std::string& id, const Words& options) const {
  enter(node);
  return {Words{"bobbin", "relocate", id, "--from", address_of(other(node))} + options};
}

Json Cluster::move_to(Node node, const std::string& id, const Words& options) const {
  Json report = Json::parse(expect_ok(run(relocate_to(node, id, options + Words{"--json"}))))["move"];
  EXPECT_EQ(report["phase"].text(), "DONE");
  return report;
}

// Each side is given a wrong hardware address for the other.
void Cluster::set_link_cut(bool cut) const {
  for (const size_t index : {0, 1}) {
    const Words neighbour = {index == 0 ? "192.0.2.2" : "192.0.2.1", "dev", "link0"};
    expect_ok(run({Words{"nsenter", "--net", "--target", descriptions_[index][0], "ip", "neighbour",
                         cut ? "replace" : "delete"} +
                   neighbour + (cut ? Words{"lladdr", "02:00:00:00:00:01"} : Words{})}));
  }
}

void expect_no_move_left() {
  EVENTUALLY_EQ(list_directory(state_path("images")), Words{});
  const std::string daemon = std::to_string(daemon_pid());
  auto movers = [&] {
    const Words children = split(read_file("/proc/" + daemon + "/task/" + daemon + "/children"), ' ');
    return std::count_if(children.begin(), children.end(), [](const auto& pid) {
      return proc_status(std::stol(pid), "Name") == "bobbin-mover";
    });
  };
  EVENTUALLY_EQ(movers(), 0);
}

}  // namespace bobbin::test
