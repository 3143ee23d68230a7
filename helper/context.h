// What the helper learns once, when it starts, from root's files and from the kernel.
#pragma once

#include "cgroups/placement.h"
#include "helper/inheritance.h"
#include "helper/records.h"
#include "helper/rights.h"
#include "helper/seccomp.h"
#include "helper/users.h"

namespace bobbin::helper {

// Held open, so that an upgrade cannot mix versions beneath a running helper.
struct Programs {
  Fd init;
  Fd monitor;
  Fd worker;
  Fd localizer;
};

struct Context {
  Inheritance callers_own;
  Service service;
  Records records;
  Programs programs;
  SyscallFilter filter;
  cgroups::Layout layout;
  std::string cgroup_parent;
  Holdings holdings;
  Fd root_slots;  // each child that is root locks one byte of it
  std::string configuration;

  static Result<Context> establish();

  // Opens a container's cgroup. One that is not Bobbin's own must have been made by the service account.
  Result<cgroups::Cgroup> open_cgroup(const cgroups::Place& place) const;
  Result<cgroups::Placement> placement_of(const ContainerId& id, const Record& record) const;
  // The v2 cgroup of a recorded container.
  Result<cgroups::Cgroup> cgroup_of(const ContainerId& id) const;
};

}  // namespace bobbin::helper
