// What the helper learns once, when it starts, from root's files and from the kernel.
#pragma once

#include "cgroups/placement.h"
#include "helper/shared/audit.h"
#include "helper/shared/inheritance.h"
#include "helper/shared/records.h"
#include "helper/shared/seccomp.h"
#include "helper/shared/users.h"

namespace bobbin::helper {

// Held open, so that an upgrade cannot mix versions beneath a running helper.
struct Programs {
  Fd init;
  Fd monitor;
  Fd worker;
  Fd localizer;
  Fd filter;
};

struct Context {
  Inheritance callers_own;
  Service service;
  Records records;
  Programs programs;
  SyscallFilter filter;
  cgroups::Layout layout;
  std::string cgroup_parent;

  // Opens a container's cgroup. One that is not Bobbin's own must have been made by the service account.
  Result<cgroups::Cgroup> open_cgroup(const cgroups::Place& place) const;
  Result<cgroups::Placement> placement_of(const ContainerId& id, const Record& record) const;
  // The v2 cgroup of a recorded container.
  Result<cgroups::Cgroup> cgroup_of(const ContainerId& id) const;
};

// What the helper tells a module, in a file in memory. The module inherits the descriptors.
struct Handover {
  static constexpr uint32_t kVersion = 1;
  Inheritance callers_own;
  Service service;
  SyscallFilter filter;
  std::string cgroup_parent;
  audit::Position audit;
  std::vector<char> request;
  std::vector<int> descriptors;  // the reply socket, the Programs, and then the operation's own
  BOBBIN_FIELDS(callers_own, service, filter, cgroup_parent, audit, request, descriptors)
};

}  // namespace bobbin::helper
