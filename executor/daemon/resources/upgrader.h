// Checks an upgrade, a rollback or a commit, swaps the links for it, and times its probation.
// life/upgrade.cpp has the steps.
#pragma once

#include "executor/daemon/life/driver.h"
#include "executor/daemon/resources/cache.h"

namespace bobbin::daemon {

class Upgrader {
 public:
  Upgrader(Core core, Cache& cache) : core_(core), cache_(cache) {}
  void follow(const ContainerPtr& container);
  void swap_links(const ContainerPtr& container, const Done& done, bool recorded = true,
                  int interruptions = 0);

  // Refuses a container that could not be restarted now.
  static Result<> check_restartable(const Container& container);

  // Both are over when the container has left REINITIALIZING, and UpgradePart::failure then says how.
  Result<> upgrade(const ContainerPtr& container, const api::UpgradeParameters& asked,
                   const std::optional<ImagePart>& image);
  Result<> roll_back(const ContainerPtr& container, const std::string& token);
  Result<> commit(const ContainerPtr& container);

  static bool is_on_probation(const Container& container);

 private:
  Core core_;
  Cache& cache_;
  std::map<ContainerPtr, Timer> watched_;  // until the probation is over
};

}  // namespace bobbin::daemon
