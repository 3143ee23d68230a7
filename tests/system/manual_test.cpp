// The manual's examples, run as they are written but for the names of hosts and directories.
#include <map>

#include "tests/system/harness/cluster.h"
#include "tests/system/harness/docker.h"
#include "tests/system/harness/scheduling.h"

namespace bobbin::test {
namespace {

constexpr const char* kManual = "/var/opt/bobbin/tests/manual/";
constexpr const char* kMpiJob = "/var/opt/bobbin/tests/mpi-job";

using Names = std::map<std::string, std::string>;

Words blocks_of(const std::string& page, const std::string& language = "sh") {
  const std::string content = read_file(kManual + page);
  const std::string fence = "```" + language + "\n";
  Words blocks;
  for (size_t at = 0; (at = content.find(fence, at)) != std::string::npos;) {
    at += fence.size();
    blocks.push_back(content.substr(at, content.find("```", at) - at));
  }
  return blocks;
}

std::string localized(std::string example, const Names& names) {
  const Names usual(
      {{"/srv/", scratch("")}, {"/usr/local", kPrefix}, {"$PWD/docs", kManual + std::string("docs")}});
  std::vector<std::pair<std::string, std::string>> in_order(names.begin(), names.end());
  in_order.insert(in_order.end(), usual.begin(), usual.end());
  for (const auto& [from, to] : in_order) {
    for (size_t at = 0; (at = example.find(from, at)) != std::string::npos; at += to.size())
      example.replace(at, from.size(), to);
  }
  return example;
}

// Each line must succeed, also one that `&&` would excuse.
Command script_of(const std::string& example, const Names& names = {}) {
  std::string script = "sudo() { \"$@\"; }; USER=alice; cd " + scratch("") + "\n";
  for (const std::string& line : split(localized(example, names)))
    script += line + (line.ends_with('\\') ? "\n" : "\n[ $? = 0 ]\n");
  return {{"bash", "-e", "-o", "pipefail", "-c", script}};
}

std::string play(const std::string& page, size_t block, const Names& names = {}) {
  return expect_ok(run(script_of(blocks_of(page).at(block), names)));
}

void write_program(const std::string& name, const std::string& script) {
  write_file(scratch(name), "#!/bin/sh\n" + script + "\n", 0755);
}

// The rest install or build, or need another host's tools: tests/packaging and the yarn tier do what they do.
TEST(manual, has_no_example_that_these_tests_do_not_know_of) {
  const std::map<std::string, size_t> known = {{"design/testing.md", 3},     {"guide.md", 4},
                                               {"guides/images.md", 1},      {"guides/install.md", 3},
                                               {"guides/maintenance.md", 2}, {"guides/monitoring.md", 1},
                                               {"guides/moves.md", 3},       {"guides/mpi.md", 2},
                                               {"guides/resources.md", 1},   {"guides/scheduling.md", 2},
                                               {"guides/selinux.md", 1},     {"guides/troubleshooting.md", 2},
                                               {"reference/api.md", 1},      {"reference/commands.md", 1},
                                               {"reference/services.md", 1}};
  std::map<std::string, size_t> found;
  for (const std::string& page :
       split(expect_ok(run({{"find", kManual + std::string("docs"), "-name", "*.md", "-printf", "%P\n"}})))) {
    if (const size_t blocks = blocks_of("docs/" + page).size()) found[page] = blocks;
  }
  for (const auto& [page, blocks] : known) EXPECT(found.contains(page));
  for (const auto& [page, blocks] : found) {
    const Note note(page);
    EXPECT_EQ(blocks, known.contains(page) ? known.at(page) : 0);
  }
}

HOST_TEST(manual, guide) {
  std::string shown = play("docs/guide.md", 1, {{"user yarn", std::string("user ") + kServiceUser}});
  for (const char* part : {"linux-container-executor.path", "BobbinContainersLauncher"})
    EXPECT_CONTAINS(shown, part);
  shown = play("docs/guide.md", 2);
  for (const char* part : {"a canary stood still", "a pause frees"}) EXPECT_CONTAINS(shown, part);
  shown = play("docs/guide.md", 3);
  for (const char* part : {"BobbinCapacityScheduler", "BobbinPreemptionPolicy"}) EXPECT_CONTAINS(shown, part);
}

HOST_TEST(manual, readme) {
  const std::string example = blocks_of("README.md").back();
  const std::string shown = expect_ok(run(script_of(example.substr(example.find("sudo bobbin setup")))));
  EXPECT_CONTAINS(shown, "PAUSED");
  EXPECT(shown.ends_with("19\n20\n"));
}

HOST_TEST(manual, commands_and_api) {
  write_file(scratch("report.py"), "import os; print(os.environ['LANG'])");
  EXPECT_EQ(play("docs/reference/commands.md", 0), "C.UTF-8\n");
  EXPECT_EQ(
      expect_ok(run({{"python3", "-c", localized(blocks_of("docs/reference/api.md", "python").at(0), {})}})),
      "0\n");
}

HOST_TEST(manual, diagnostics_and_monitoring) {
  EXPECT_CONTAINS(play("docs/guides/troubleshooting.md", 1),
                  "sort1 of alice is PAUSED: an operator paused it");
  play("docs/guides/monitoring.md", 0);
  const std::string page = read_file(kManual + std::string("docs/reference/metrics.md"));
  const Words lines = split(read_file(scratch("bobbin.prom")));
  EXPECT(!lines.empty());
  for (const std::string& line : lines) {
    if (line.starts_with("# TYPE bobbin_"))
      EXPECT_CONTAINS(page, "`" + split(line, ' ').at(2).substr(7) + "`");
  }
}

HOST_TEST(manual, scheduling) {
  configure_bobbin("capacity.memory=64G\ncapacity.cpus=24");
  write_program("train", "exec sleep 1000");
  write_program("query", "echo answer");
  EXPECT_EQ(play("docs/guides/scheduling.md", 0), "batch\nanswer\n");
  EVENTUALLY_EQ(state_of("batch"), "RUNNING");
  EXPECT_CONTAINS(expect_ok(cli({"explain", "batch"})), "preempted");
  play("docs/guides/scheduling.md", 1);
  EXPECT_EQ(status_of("batch")["execution_type"].text(), "GUARANTEED");
}

HOST_TEST(manual, resources) {
  WebServer web;
  write_file(scratch("zoo.cfg"), "");
  make_directory(scratch("bin"));
  for (const std::string& version : Words{"1", "2"}) {
    write_program("bin/zkServer.sh", "echo version " + version + "; exec sleep 1000");
    web.put("/zookeeper-" + version + ".tar.gz", expect_ok(run({{"tar", "-C", scratch(""), "-cz", "bin"}})));
  }
  play("docs/guides/resources.md", 0, {{"https://example.org", web.url("")}});
  EVENTUALLY(stdout_of("zk").ends_with("version 2\n"));
}

HOST_TEST(manual, services) {
  EXPECT_CONTAINS(play("docs/guides/mpi.md", 0, {{"/srv/allreduce", kMpiJob}}), " of 8");
  const std::string each = "sudo() { \"$@\"; }; cd /tmp; echo the-secret-of-this-job >job.secret\n" +
                           localized(blocks_of("docs/guides/mpi.md").at(1), {{"/srv/allreduce", kMpiJob}});
  const std::string both = R"(for node in a b; do on-node $node bash -ec "$0"; done
                              on-node b bobbin child wait mpi; on-node b bobbin child logs mpi 3)";
  EXPECT_CONTAINS(expect_ok(run(lab_tool("two-nodes", {"sh", "-ec", both, each}))), "7 of 8");
  play("docs/reference/services.md", 0);
  expect_ok(cli({"child", "start", "demo", "--wait", "--", "true"}));
}

VM_SOAK_TEST(manual, docker) {
  use_docker();
  WebServer web;
  write_program("serve", "echo served");
  docker({"load", "-i", make_image("first", "app:1", {scratch("serve")})});
  web.handle("/app.tar.zst",
             [](const Exchange& asked) { asked.answer(200, read_file(scratch("app.tar.zst"))); });
  EXPECT_EQ(
      play("docs/guides/images.md", 0, {{"https://example.org", web.url("")}, {"/app/serve", "/bin/serve"}}),
      "served\nfirst\n");
}

VM_SOAK_TEST(manual, moves) {
  const Cluster cluster;
  cluster.enter(Node::kA);
  start_verifier("sort1", 4);
  start_verifier("zk", 4);
  const Words lines = split(blocks_of("docs/guides/moves.md").at(1));
  expect_ok(run(script_of(lines.at(0) + "\n" + lines.at(1) + "\n" + lines.at(2))));
  const std::string exported = read_file(scratch("sort1.ckpt"));
  cluster.enter(Node::kB);
  write_file(scratch("sort1.ckpt"), exported);
  expect_ok(run(script_of(lines.at(3))));
  play("docs/guides/moves.md", 2, {{"node1:7470", address_of(Node::kA)}});
  for (const char* id : {"sort1", "zk"}) expect_verified(id);
}

VM_SOAK_TEST(manual, maintenance) {
  const Cluster cluster;
  start_verifier("job", 1);
  play("docs/guides/maintenance.md", 0);
  expect_working("job");
  cluster.enter(Node::kB);
  expect_ok(cli({"daemon", "start"}));
  cluster.enter(Node::kA);
  play("docs/guides/maintenance.md", 1, {{"node2:7470", address_of(Node::kB)}});
  cluster.enter(Node::kB);
  expect_verified("job");
}

HOST_TEST(manual, joining_a_cluster) {
  turn_on_checkpoints();
  play("docs/guides/moves.md", 0,
       {{"ssh root@node1 cat ", std::string("cat ") + kPrefix},
        {"--listen 7470", "--listen 127.0.0.1:" + std::to_string(free_port())}});
  EXPECT_CONTAINS(read_file(kConfig), "relocate.listen");
}

}  // namespace
}  // namespace bobbin::test
