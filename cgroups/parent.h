// Bobbin's own part of each hierarchy.
#pragma once

#include "cgroups/layout.h"

namespace bobbin::cgroups {

// Makes the parent in every hierarchy, and moves the caller into its `monitors` cgroup there, so that
// nothing which the caller starts shares the fate of the daemon's or the NodeManager's cgroups.
Result<> settle_in_parent(const Layout& layout, const std::string& parent);

// Fails, with the command that mends it, if a process put in this v2 cgroup would stop at once.
Result<> refuse_if_frozen(const Hierarchy& unified, const std::string& path);

}  // namespace bobbin::cgroups
