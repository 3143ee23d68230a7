// The part of a service container's cgroups in which its children live.
//
//   CONTAINER/delegated            on v1, closed to all but the service account
//             delegated/service    on v2, the service itself: a cgroup with controllers beneath it holds no
//             process delegated/children   the service account makes a cgroup here for each child, and the
//             service enters it
#pragma once

#include <sys/types.h>

#include "cgroups/placement.h"

namespace bobbin::cgroups {

constexpr const char* kDelegated = "delegated";
constexpr const char* kServiceLeaf = "delegated/service";
constexpr const char* kChildren = "delegated/children";

// `sign` is "+" or "-".
Result<> pass_on_controllers(const Cgroup& cgroup, const char* sign);
// Removes the tree, if there is one. Fails while the maker has left a cgroup in it.
Result<> revoke(const Cgroup& container);

// Those in the children's cgroups, of a v2 container.
std::vector<pid_t> children_processes(const Cgroup& container);

}  // namespace bobbin::cgroups
