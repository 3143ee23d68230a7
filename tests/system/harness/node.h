// The node under test, as tests/lab/sandbox installs it. After each test its containers are removed, its
// configuration and accounts are put back, and anything else that is left over fails the test.
#pragma once

#include <string>

#include "tests/support/test.h"
#include "tests/system/harness/json.h"
#include "tests/system/harness/process.h"
#include "tests/system/harness/system.h"

namespace bobbin::test {

constexpr const char* kPrefix = "/var/opt/bobbin";
constexpr const char* kConfig = "/var/opt/bobbin/etc/hadoop/container-executor.cfg";
constexpr const char* kHelper = "/var/opt/bobbin/libexec/bobbin/bobbin-helper";
constexpr const char* kProbe = "/var/opt/bobbin/tests/probe";
constexpr const char* kServiceUser = "bobbin";

// A path beneath the node's state directory.
std::string state_path(const std::string& name);
// A path in a directory that every user may write to, and that is emptied after the test.
std::string scratch(const std::string& name);

// The `bobbin` command.
Outcome cli(const Words& arguments, const std::string& user = "root");
// Runs a job of alice's in the foreground. `options` are those of `bobbin run`.
Command job(const Words& command, const Words& options = {});
Outcome run_job(const Words& command, const Words& options = {});
Outcome run_shell(const std::string& script, const Words& options = {});
Outcome run_as(const std::string& user, const Words& command = {"true"});
// Starts a detached job of alice's.
void start(const std::string& id, const Words& command, const Words& options = {});
// Starts an action of the probe, and waits until it is ready.
void start_probe(const std::string& id, const Words& action, const Words& options = {});

Json status_of(const std::string& id);
std::string state_of(const std::string& id);
std::string stdout_of(const std::string& id);
// Runs `bobbin wait`, and checks that `bobbin status` agrees with it.
int exit_status_of(const std::string& id);
Words listed_ids(const std::string& user = "root");

// These two start the daemon if they must.
long daemon_pid();
long helper_pid();
bool daemon_is_running();
void stop_daemon();

// Each stops the daemon, so that the next command reads the change.
void replace_config(const std::string& text);
// Puts `lines` ahead of the node's own: the first occurrence of a key wins.
void configure(const std::string& lines);
void configure_bobbin(const std::string& lines);

// Adds an account with a group of the same number.
void add_user(const std::string& name, uid_t uid);

// The name of the node's parent cgroup. The sandbox removes any cgroup whose name starts with it.
std::string cgroup_parent();
Words cgroup_mounts();
std::string unified_mount();
bool is_hybrid();
// The container's directory in the v2 hierarchy, or in whichever hierarchy has `controller`.
std::string cgroup_of(const std::string& id, const std::string& controller = "");
std::vector<long> processes_in(const std::string& cgroup);
bool is_frozen(const std::string& id);

// Holds back the jobs that are given its path, until it opens.
class Gate {
 public:
  explicit Gate(const std::string& name = "gate");
  [[nodiscard]] const std::string& path() const { return path_; }
  void open() const;

 private:
  std::string path_;
  Descriptor lock_;
};

}  // namespace bobbin::test
