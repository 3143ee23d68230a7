// Starting a container that Bobbin runs itself.
#pragma once

#include <functional>

#include "helper/shared/perform.h"

namespace bobbin::helper {

// Builds a root of the container's own, and returns the init program in it.
using MountRoot = std::function<Result<Fd>(const PermittedUser&, const std::vector<Bind>&, const Fd& init)>;

// Makes cgroups beneath an empty container's, and returns the one in which `maker` makes those of the
// children.
using Delegate = Result<Fd> (*)(const cgroups::Cgroup& container, uid_t maker, uid_t mover);

struct LaunchKind {
  Delegate delegate = nullptr;
  MountRoot mount_root = nullptr;
};

// Returns only on failure.
Result<> launch(const Context& helper, const op::Launch& request, Call& call, const LaunchKind& kind);

}  // namespace bobbin::helper
