// The cgroup hierarchies that this host has mounted.
#pragma once

#include <string>
#include <vector>

#include "cgroups/cgroup.h"

namespace bobbin::cgroups {

// The controllers that Bobbin sets limits with.
constexpr std::array<std::string_view, 3> kControllers = {"memory", "cpu", "pids"};

// It passes for a controller. On a cgroup v1 host, this hierarchy says which unit's end kills a process.
constexpr std::string_view kSystemds = "name=systemd";

struct Hierarchy {
  std::string mount;
  Version version = Version::kV2;
  std::vector<std::string> controllers;
  Fd root;

  bool has(std::string_view controller) const { return contains(controllers, controller); }
  Result<Cgroup> open(const std::string& path) const {
    return Cgroup(TRY(context(open_beneath(root, path, kDirectory), "cgroup in ", mount)), version);
  }
};

// The v2 hierarchy comes first, and is always there. On a hybrid host the v1 hierarchies follow.
using Layout = std::vector<Hierarchy>;

// Fails with ENODEV if v2 is not mounted.
Result<Layout> discover();

}  // namespace bobbin::cgroups
