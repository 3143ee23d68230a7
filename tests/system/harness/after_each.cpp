// Puts the node back after each test, and fails the test if Bobbin leaked anything.
#include <unistd.h>

#include <array>

#include "tests/system/harness/resources.h"
#include "tests/system/harness/selinux.h"
#include "tests/system/harness/varlink.h"

namespace bobbin::test {
namespace {

struct SavedFile {
  const char* path;
  std::string text = read_file(path);
};

// Read before the first test, in the runner's own process.
struct Baseline {
  Baseline() noexcept = default;
  std::array<SavedFile, 3> files = {{{kConfig}, {"/etc/passwd"}, {"/etc/group"}}};
  std::string mounts = read_file("/proc/self/mounts");
  std::string mount_namespace = read_link("/proc/self/ns/mnt");
};

const Baseline kBaseline;

std::string parent_in(const std::string& mount) { return mount + "/" + cgroup_parent(); }

void remove_containers() {
  if (listed_ids().empty()) return;
  Varlink daemon;
  for (const Json& container : daemon.call("List")["containers"].items()) {
    const std::string id = container["id"].text();
    // Any of these may find that a foreground container has gone by itself.
    daemon.send("Signal", R"({"signal":9,"id":)" + Json::literal(id) + "}");
    daemon.receive();
    for (const char* method : {"Wait", "Remove"}) {
      daemon.send(method, id_parameter(id));
      daemon.receive();
    }
  }
  EVENTUALLY_EQ(listed_ids(), Words{});
}

void restore_files() {
  for (const SavedFile& file : kBaseline.files) {
    if (read_file(file.path) == file.text) continue;
    cli({"daemon", "stop"});
    write_file(file.path, file.text);
  }
}

void add_paths(Words& paths, const std::string& directory, const Words& names) {
  for (const std::string& name : names) paths.push_back((directory + "/").append(name));
}

Words leaks() {
  Words found;
  for (const std::string& mount : cgroup_mounts()) {
    const std::string containers = parent_in(mount) + "/containers";
    add_paths(found, containers, subdirectories(containers));
  }
  for (const char* name : {"helper", "docker", "work", "logs"}) {
    add_paths(found, state_path(name), list_directory(state_path(name)));
  }
  for (const long pid : processes_in(parent_in(unified_mount()) + "/monitors")) {
    const std::string name = proc_status(pid, "Name");
    if (name == "bobbin-monitor" || name == "bobbin-worker" || name == "bobbin-localize")
      found.push_back(name + " " + std::to_string(pid));
  }
  return found;
}

// Keeps one test's leak from failing every later test.
void wipe_node() {
  cli({"daemon", "stop"});
  const std::string parent = parent_in(unified_mount());
  if (exists(parent)) write_file(parent + "/cgroup.kill", "1");
  EVENTUALLY(field(read_file(parent + "/cgroup.events"), "populated") != "1");
  for (const std::string& mount : cgroup_mounts()) {
    run({{"find", parent_in(mount) + "/containers", "-mindepth", "1", "-depth", "-type", "d", "-delete"}});
  }
  run({{"rm", "-rf", "--one-file-system", state_path("")}});
  restore_files();
  expect_ok(cli({"setup"}));
}

// A daemon that a test started in its private mounts would keep them for the next test.
void stop_daemon_in_other_mounts() {
  const Outcome status = cli({"daemon", "status", "--json"});
  if (status.status != 0) return;
  const long pid = Json::parse(status.out)["pid"].number();
  if (read_link(proc(pid, "ns/mnt")) != kBaseline.mount_namespace) stop_daemon();
}

void clean_and_check() {
  stop_daemon_in_other_mounts();
  if (!daemon_is_running()) restore_files();
  remove_containers();
  EVENTUALLY_EQ(leaks(), Words{});
  // The daemon removes a job's /tmp, and some tests launch without it.
  if (!list_directory(state_path("tmp")).empty())
    expect_ok(run({{"find", state_path("tmp"), "-mindepth", "1", "-delete"}}));
  EVENTUALLY(cache_directories().empty() || (cli({"cache", "prune"}), cache_directories().empty()));
  restore_files();
  expect_ok(run({{"rm", "-rf", "--one-file-system", scratch("")}}));
  EXPECT_EQ(read_file("/proc/self/mounts"), kBaseline.mounts);
}

void after_each() {
  cgroup_parent();  // Fails outside a sandbox, before anything is touched.
  if (has_failed()) {
    const std::string lines = run({{"tail", "-n", "25", state_path("daemon/bobbind.log")}}).out;
    (void)std::fprintf(stderr, "The daemon's log before this failure:\n%s", lines.c_str());
  }
  try {
    clean_and_check();
  } catch (...) {
    wipe_node();
    run({{"rm", "-rf", "--one-file-system", scratch("")}});
    take_denials();
    throw;
  }
  EXPECT_EQ(take_denials(), Words{});
}

[[maybe_unused]] const bool kAdded = add_after_each(after_each);

}  // namespace
}  // namespace bobbin::test
