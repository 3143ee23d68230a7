// The types of io.bobbin.NodeManager.varlink.
#pragma once

#include "executor/api/types.h"
#include "executor/tasks/worker.h"

namespace bobbin::api {

constexpr std::string_view kNodeManager = "io.bobbin.NodeManager";

inline std::string nodemanager_method(std::string_view name) { return text(kNodeManager, ".", name); }

struct PidSignalParameters {
  std::string user;
  int32_t pid = 0;
  int32_t signal = -1;
  BOBBIN_FIELDS(user, pid, signal)
};

template <class Task>
struct WorkParameters {
  std::string user;
  Task task;
  BOBBIN_FIELDS(user, task)
};

struct LinkParameters {
  std::string id;
  std::string name;
  std::string target;
  BOBBIN_FIELDS(id, name, target)
};

struct AllocationParameters {
  std::string id;
  ExecutionType execution_type = ExecutionType::kGuaranteed;
  Limits limits;
  BOBBIN_FIELDS(id, execution_type, limits)
};

struct PreemptParameters {
  std::string id;
  std::string reason;
  bool force = false;
  BOBBIN_FIELDS(id, reason, force)
};

struct ReadParameters {
  std::string id;
  std::string name;
  BOBBIN_FIELDS(id, name)
};

struct LoadImagesParameters {
  std::string id;
  std::string user;
  std::string image_file;
  std::string image;
  std::vector<LocalResource> resources;
  std::string image_layout;
  BOBBIN_FIELDS(id, user, image_file, image, resources, image_layout)
};

struct DockerParameters {
  DockerVerb verb = DockerVerb::kListImages;
  std::string subject;
  std::string detail;
  BOBBIN_FIELDS(verb, subject, detail)
};

struct OutputReply {
  std::string output;
  BOBBIN_FIELDS(output)
};

struct ShellParameters {
  std::string id;
  Shell shell = Shell::kBash;
  BOBBIN_FIELDS(id, shell)
};

struct ShellReply {
  int32_t exit_status = 0;
  BOBBIN_FIELDS(exit_status)
};

struct DenyDevicesParameters {
  std::string id;
  DeviceModule module = DeviceModule::kDevices;
  std::vector<Device> devices;
  BOBBIN_FIELDS(id, module, devices)
};

}  // namespace bobbin::api
