// The types of io.bobbin.NodeManager.varlink.
#pragma once

#include "executor/api/types.h"
#include "executor/worker/task.h"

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

struct DenyDevicesParameters {
  std::string id;
  DeviceModule module = DeviceModule::kDevices;
  std::vector<Device> devices;
  BOBBIN_FIELDS(id, module, devices)
};

}  // namespace bobbin::api
