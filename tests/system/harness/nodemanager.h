// Plays the NodeManager's part: its disks, its cgroups, and its calls of container-executor.
#pragma once

#include "tests/system/harness/node.h"

namespace bobbin::test {

constexpr const char* kApplication = "application_1700000000000_0001";

std::string yarn_id(int number = 1);

// container-executor, as the service account.
Command executor(const Words& arguments);
// One of the numbered commands, for alice.
Outcome command_for_alice(const Words& arguments);
Outcome signal_pid(long pid, int signal, const std::string& user = "alice");
// A failure with this status, and a message with each of `mentions` in it.
void expect_failure(const Outcome& outcome, int status, const Words& mentions,
                    const char* file = __builtin_FILE(), int line = __builtin_LINE());

// Two of each, numbered from 1, and made on first use.
std::string local_dir(int disk = 1);
std::string log_root(int disk = 1);
std::string local_dirs();
std::string log_roots();
std::string application_cache(int disk = 1);
// Writes a file that only the NodeManager can reach, and returns its path.
std::string write_private(const std::string& name, const std::string& text);

// Runs `command` as the localizer.
Command localizer(const Words& command);

// A container of alice's whose private files are written, and that has yet to be launched.
struct YarnContainer {
  explicit YarnContainer(const std::string& script, int number = 1);

  [[nodiscard]] Words arguments() const;
  [[nodiscard]] Command launch() const { return executor(arguments()); }
  // Waits for the pid file.
  [[nodiscard]] long pid() const;
  [[nodiscard]] std::string exit_code() const { return read_file(pid_file + ".exitcode"); }
  // As the plug-in does before a launch.
  void describe(const std::string& json) const;
  // What a NodeManager does between a container's end and its relaunch.
  void delete_launch_files() const;

  std::string id;
  std::string user = "alice";
  std::string work_dir;
  std::string script_file;
  std::string tokens_file;
  std::string pid_file;
  Words transport = {"--http"};
  std::string cgroups = "cgroups=none";
};

// A script that says "ready", and exits with `status` once the gate opens.
std::string script_until(const Gate& gate, int status);

// Names a hierarchy in the configuration, has `bobbin setup` prepare it, and removes it at the end.
class YarnHierarchy {
 public:
  explicit YarnHierarchy(const std::string& more_configuration = "");
  YarnHierarchy(const YarnHierarchy&) = delete;
  YarnHierarchy& operator=(const YarnHierarchy&) = delete;
  ~YarnHierarchy();

  static std::string name();
  // The v1 mount with the controller, or else the v2 one.
  static std::string mount_with(const std::string& controller);
  // Makes the container's cgroup as the NodeManager does, adds it to the launch, and returns it.
  std::string add(YarnContainer& container, const std::string& controller) const;
};

}  // namespace bobbin::test
