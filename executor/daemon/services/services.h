// The node's service containers, and the YARN containers that stand for their children.
#pragma once

#include "executor/daemon/services/service.h"

namespace bobbin::daemon {

class Services {
 public:
  explicit Services(Core core) : core_(core) {}
  // Deletes the files that no container has.
  Result<> open();
  void follow(const ContainerPtr& container);

  Result<std::shared_ptr<Service>> of(const Container& container) const;

 private:
  void orphan(const Container& stand_in) const;

  Core core_;
  Fd directory_;
  std::map<const Container*, std::shared_ptr<Service>> services_;
};

}  // namespace bobbin::daemon
