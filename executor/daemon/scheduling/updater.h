// Changing a container's limits, and promoting or demoting it. More room comes from the scheduler first, then
// the kernel is told, and only then is the change stored; a client repeats a call that was cut short.
#pragma once

#include "executor/daemon/life/driver.h"

namespace bobbin::daemon {

class Scheduler;

class Updater {
 public:
  Updater(Core core, Scheduler& scheduler) : core_(core), scheduler_(scheduler) {}

  // What is absent stays as it is. If this succeeds, `done` is called later with the outcome.
  Result<> update(const ContainerPtr& container, const api::UpdateParameters& asked, Done done);
  // Whether the update has found room.
  void hear_decision(const ContainerPtr& container, const Result<>& room);
  void follow(const ContainerPtr& container);

 private:
  Result<> check(const Container& container, const Update& update) const;
  Result<> check_memory_in_use(const Container& container, uint64_t limit) const;
  void apply(const ContainerPtr& container);
  void undo(const ContainerPtr& container, const Result<>& failure);
  Result<> store(const ContainerPtr& container);
  void finish(const ContainerPtr& container, const Result<>& outcome);

  Core core_;
  Scheduler& scheduler_;
};

}  // namespace bobbin::daemon
