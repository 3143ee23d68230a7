// Bobbin's own part of each hierarchy.
#pragma once

#include "cgroups/layout.h"

namespace bobbin::cgroups {

// Makes what is missing of `path`, ready to take limits and processes. `mode` is for its last part.
Result<Cgroup> make_path(const Hierarchy& hierarchy, const std::string& path, mode_t mode);

// Makes the parent in every hierarchy, and moves the caller into its `monitors` cgroup there, so that
// nothing which the caller starts shares the fate of the daemon's or the NodeManager's cgroups.
Result<> settle_in_parent(const Layout& layout, const std::string& parent);

// Fails, with the command that mends it, if a process put in this v2 cgroup would stop at once.
Result<> refuse_if_frozen(const Hierarchy& unified, const std::string& path);

}  // namespace bobbin::cgroups
