// The node's cgroups. None outlasts a reboot, so `setup` and the boot unit both make them.
#pragma once

#include "executor/accounts/accounts.h"

namespace bobbin::admin {

// Mounts cgroup v2 if the host has not, and makes Bobbin's parent. Gives the service account the cgroup that
// [cgroups] yarn-hierarchy names, as Hadoop's executor does for --mount-cgroups. Returns what it changed.
Result<std::vector<std::string>> prepare_hierarchies(const Config& config, const Service& service);

}  // namespace bobbin::admin
