// The cgroup beneath which a NodeManager makes its containers'.
#pragma once

#include "executor/accounts/accounts.h"

namespace bobbin::admin {

// Gives the service account the cgroup that [cgroups] yarn-hierarchy names, in every mounted hierarchy, as
// Hadoop's executor does for --mount-cgroups. Returns what it changed.
Result<std::vector<std::string>> prepare_yarn_hierarchy(const Config& config, const Service& service);

}  // namespace bobbin::admin
