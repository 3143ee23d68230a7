// A NodeManager's word on what its container is allocated. That cannot be refused, so it is stored at once,
// and the kernel is told as soon as the job is there.
#pragma once

#include <set>

#include "executor/daemon/life/driver.h"

namespace bobbin::daemon {

class YarnAllocations {
 public:
  explicit YarnAllocations(Core core) : core_(core) {}

  // The limits are only shown: the NodeManager enforces them.
  Result<> set(const ContainerPtr& container, ExecutionType type, const api::Limits& limits);
  void tell_kernel(const ContainerPtr& container);

 private:
  Core core_;
  std::set<ContainerPtr> telling_;
};

}  // namespace bobbin::daemon
