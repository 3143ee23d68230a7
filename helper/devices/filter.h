// Keeping a cgroup's processes from devices: by devices.deny on v1, and by a BPF program on v2.
#pragma once

#include "cgroups/placement.h"
#include "common/devices.h"

namespace bobbin::cgroups {

constexpr size_t kMaxDeniedDevices = 512;

// Adds to what is denied already, and lasts as long as the cgroup. `cgroup` is `place`, opened.
Result<> deny_devices(const Place& place, const Cgroup& cgroup, const std::vector<Device>& devices);

}  // namespace bobbin::cgroups
