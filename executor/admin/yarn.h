// What `bobbin setup` and `bobbin doctor` do for a NodeManager.
#pragma once

#include "executor/admin/checks.h"

namespace bobbin::admin {

// Gives the service account the cgroup that [cgroups] yarn-hierarchy names, in every mounted hierarchy, as
// Hadoop's executor does for --mount-cgroups. Returns what it changed.
Result<std::vector<std::string>> prepare_yarn_hierarchy(const Config& config, const Service& service);

Findings check_yarn(const Config& config, const Service& service);

}  // namespace bobbin::admin
