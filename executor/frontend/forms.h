// The forms in which a NodeManager calls its executor, from Hadoop 2.10 to 3.5.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "executor/api/nodemanager.h"
#include "executor/frontend/exit_codes.h"

namespace bobbin::frontend {

using Words = std::vector<std::string>;

struct Application {
  std::string run_as;     // owns the files and the processes
  std::string submitter;  // names the directories
  std::string id;
  Words local_dirs;
  Words log_dirs;
};

struct CheckSetup {};

struct Localize {
  Application application;
  std::string container;
  std::string tokens;
  Words command;
};

struct Launch {
  Application application;
  std::string container;
  std::string work_dir;
  std::string script;
  std::string tokens;
  bool since_3_3 = false;  // the call says --http or --https
  std::string keystore;    // both empty, or neither
  std::string truststore;
  std::string pid_file;
  Words cgroups;             // directories, as the NodeManager spells them
  std::string traffic_file;  // commands for `tc`, if any
};

struct LaunchDocker {
  Launch launch;
  std::string command_file;
};

struct LaunchRunc {
  std::string command_file;
};

struct ReapLayers {};

// The three --tc- forms.
struct ControlTraffic {
  std::string file;
  bool statistics = false;
};

struct RunDocker {
  std::string command_file;
};

// --inspect-docker-container and --remove-docker-container
struct AskDocker {
  api::DockerParameters asked;
};

struct ExecContainer {
  std::string command_file;
};

struct Signal {
  std::string run_as;
  int32_t pid = 0;
  int32_t number = 0;
};

struct Delete {
  std::string run_as;
  Words paths;
  bool bases = false;  // each may lie in a directory of the NodeManager's, which then has to remove it
};

struct List {
  std::string run_as;
  std::string path;
};

struct SyncSysfs {
  Application application;
};

struct MountCgroups {
  struct Mount {
    Words controllers;
    std::string path;
  };
  std::string hierarchy;
  std::vector<Mount> mounts;
};

struct IsolateDevices {
  DeviceModule module = DeviceModule::kDevices;
  std::string container;
  std::vector<Device> excluded;  // for a GPU or an FPGA, the major number comes from the configuration
  std::vector<Device> allowed;
};

using Form =
    std::variant<CheckSetup, Localize, Launch, Signal, Delete, List, SyncSysfs, MountCgroups, IsolateDevices,
                 LaunchDocker, RunDocker, AskDocker, ExecContainer, LaunchRunc, ReapLayers, ControlTraffic>;

// Makes no system call. `words` lacks the program's name.
Result<Form> parse_form(const Words& words);

// "MAJOR:MINOR", as a character device.
std::optional<Device> parse_device_numbers(std::string_view numbers);

// Each returns the exit status.
Result<int> perform(const CheckSetup& form);
Result<int> perform(Localize form);
Result<int> perform(Launch form);
Result<int> perform(const Signal& form);
Result<int> perform(const Delete& form);
Result<int> perform(const List& form);
Result<int> perform(const SyncSysfs& form);
Result<int> perform(const MountCgroups& form);
Result<int> perform(const IsolateDevices& form);
Result<int> perform(LaunchDocker form);
Result<int> perform(const RunDocker& form);
Result<int> perform(const AskDocker& form);
Result<int> perform(const ExecContainer& form);
Result<int> perform(const LaunchRunc& form);
Result<int> perform(const ReapLayers& form);
Result<int> perform(const ControlTraffic& form);

}  // namespace bobbin::frontend
