#include "tests/system/harness/node.h"

#include <fcntl.h>
#include <sys/file.h>
#include <algorithm>

#include <cstdlib>

namespace bobbin::test {
namespace {

// Read at the start, because a command's `prepare` runs with an emptied environment.
const char* const kFirstCgroupParent = std::getenv("BOBBIN_TEST_CGROUP");

// The machine may have an account of that name, such as yarn.
void replace_entry(const std::string& file, const std::string& name, const std::string& fields) {
  std::string text;
  for (const std::string& line : split(read_file(file))) {
    if (!line.starts_with(name + ":")) text += line + "\n";
  }
  write_file(file, text + name + ":" + fields + "\n");
}

struct Mount {
  std::string target;
  std::string type;
  std::string options;
};

std::vector<Mount> hierarchies() {
  std::vector<Mount> mounts;
  for (const std::string& line : split(read_file("/proc/self/mounts"))) {
    const Words words = split(line, ' ');
    if (words.at(2).starts_with("cgroup")) mounts.push_back({words[1], words[2], "," + words.at(3) + ","});
  }
  return mounts;
}

std::string mount_with(const std::string& controller) {
  for (const Mount& mount : hierarchies()) {
    if (mount.type == "cgroup" && contains(mount.options, "," + controller + ",")) return mount.target;
  }
  return unified_mount();
}

Json running_daemon() {
  expect_ok(cli({"daemon", "start"}));
  return Json::parse(expect_ok(cli({"daemon", "status", "--json"})));
}

}  // namespace

std::string state_path(const std::string& name) { return std::string(kPrefix) + "/var/lib/bobbin/" + name; }

std::string scratch(const std::string& name) {
  const std::string directory = "/var/opt/scratch";
  cgroup_parent();  // Fails outside a sandbox.
  if (!exists(directory)) make_directory(directory, "root", 0777);
  return directory + "/" + name;
}

Outcome cli(const Words& arguments, const std::string& user) {
  return run({Words{"bobbin"} + arguments, user});
}

Command job(const Words& command, const Words& options) {
  const bool stays = std::ranges::find(options, "-d") != options.end();
  return {Words{"bobbin", "run", "--user", "alice"} + (stays ? options : options + Words{"--rm"}) +
          Words{"--"} + command};
}

Outcome run_job(const Words& command, const Words& options) { return run(job(command, options)); }

Outcome run_shell(const std::string& script, const Words& options) {
  return run_job({"/bin/sh", "-c", script}, options);
}

Outcome run_as(const std::string& user, const Words& command) {
  return cli(Words{"run", "--user", user, "--"} + command);
}

void start(const std::string& id, const Words& command, const Words& options) {
  EXPECT_EQ(expect_ok(run_job(command, Words{"-d", "--id", id} + options)), id + "\n");
}

void start_probe(const std::string& id, const Words& action, const Words& options) {
  start(id, Words{kProbe} + action, options);
  EVENTUALLY(contains(stdout_of(id), "ready\n"));
}

Json status_of(const std::string& id) { return Json::parse(expect_ok(cli({"status", id, "--json"}))); }

std::string state_of(const std::string& id) { return status_of(id)["state"].text(); }

std::string stdout_of(const std::string& id) { return read_file(state_path("logs/" + id + "/stdout")); }

int exit_status_of(const std::string& id) {
  const Outcome waited = cli({"wait", id});
  const Json status = status_of(id);
  const Note note(status.dump());
  EXPECT_EQ(status["state"].text(), "COMPLETE");
  expect_exit(waited, static_cast<int>(status["exit_status"].number()));
  return waited.status;
}

Words listed_ids(const std::string& user) {
  Words ids;
  for (const Json& container : Json::parse(expect_ok(cli({"ps", "--json"}, user))).items()) {
    ids.push_back(container["id"].text());
  }
  return sorted(ids);
}

long daemon_pid() { return running_daemon()["pid"].number(); }

// A dead helper is replaced only when there is work for it, such as looking up a user.
long helper_pid() {
  if (!is_alive(running_daemon()["helper_pid"].number())) run_as("no-such-user");
  const long pid = running_daemon()["helper_pid"].number();
  EXPECT(is_alive(pid));
  return pid;
}

bool daemon_is_running() { return cli({"daemon", "status"}).status == 0; }

void stop_daemon() { expect_ok(cli({"daemon", "stop"})); }

void replace_config(const std::string& text) {
  stop_daemon();
  write_file(kConfig, text);
}

void configure(const std::string& lines) { replace_config(lines + "\n" + read_file(kConfig)); }

void configure_bobbin(const std::string& lines) {
  const std::string header = "[bobbin]\n";
  std::string text = read_file(kConfig);
  EXPECT_CONTAINS(text, header);
  replace_config(text.insert(text.find(header) + header.size(), lines + "\n"));
}

void add_user(const std::string& name, uid_t uid) {
  cgroup_parent();  // Fails outside a sandbox, where /etc is the host's.
  const std::string id = std::to_string(uid);
  replace_entry("/etc/passwd", name, "x:" + id + ":" + id + "::/:/bin/sh");
  replace_entry("/etc/group", name, "x:" + id + ":");
}

std::string cgroup_parent() {
  // A Cluster changes the variable, and a child that is about to run a command has none.
  const char* const now = std::getenv("BOBBIN_TEST_CGROUP");
  const char* const parent = now != nullptr ? now : kFirstCgroupParent;
  if (parent == nullptr || *parent == '\0') {
    fail("these tests run under tests/lab/sandbox: use `make test-system`");
  }
  return parent;
}

Words cgroup_mounts() {
  Words targets;
  for (const Mount& mount : hierarchies()) targets.push_back(mount.target);
  return targets;
}

std::string unified_mount() {
  for (const Mount& mount : hierarchies()) {
    if (mount.type == "cgroup2") return mount.target;
  }
  fail("no cgroup2 file system is mounted");
}

bool is_hybrid() { return mount_with("memory") != unified_mount(); }

std::string cgroup_of(const std::string& id, const std::string& controller) {
  return mount_with(controller) + "/" + cgroup_parent() + "/containers/c-" + id;
}

std::vector<long> processes_in(const std::string& cgroup) {
  std::vector<long> pids;
  for (const std::string& line : split(read_file(cgroup + "/cgroup.procs"))) pids.push_back(std::stol(line));
  return pids;
}

bool is_frozen(const std::string& id) {
  return field(read_file(cgroup_of(id) + "/cgroup.events"), "frozen") == "1";
}

Gate::Gate(const std::string& name) : path_(scratch(name)) {
  write_file(path_, "");
  lock_ = open_path(path_, O_RDONLY);
  must(flock(lock_.get(), LOCK_EX), "lock " + path_);
}

void Gate::open() const { must(flock(lock_.get(), LOCK_UN), "unlock " + path_); }

}  // namespace bobbin::test
