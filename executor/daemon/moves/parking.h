// The checkpoints that Bobbin makes of its own accord, for a shutdown or a preemption, and the way back from
// them.
#pragma once

#include "executor/daemon/moves/arrivals.h"
#include "executor/daemon/moves/departures.h"

namespace bobbin::daemon {

class Parking {
 public:
  Parking(Core core, Departures& departures, Arrivals& arrivals, Scheduler& scheduler)
      : core_(core), departures_(departures), arrivals_(arrivals), scheduler_(scheduler) {}

  void recover(const ContainerPtr& container);
  void follow(const ContainerPtr& container);
  // A container that has ended with a checkpoint has no more use for its connections.
  void follow_end(const ContainerPtr& container);

  // Says whether a shutdown finds it on disk already. It then stays there until the boot.
  bool keep_for_shutdown(const ContainerPtr& container);
  // Says whether a restore is put off until the container is resumed: it was paused, and has no room.
  bool put_off(const ContainerPtr& container);
  // For a restore that was refused before it began.
  void give_up(const ContainerPtr& container, const Error& why);

  // A NodeManager keeps the pid that a container had before it was saved.
  ContainerPtr once_with_pid(pid_t pid) const;

 private:
  void save(const ContainerPtr& container);
  void bring_back(const ContainerPtr& container);
  void end_if_left(const ContainerPtr& container);
  void change_reason(const ContainerPtr& container, api::SavedFor reason);

  Core core_;
  Departures& departures_;
  Arrivals& arrivals_;
  Scheduler& scheduler_;
  std::set<ContainerPtr> saving_;           // each is tried once in a pause
  std::map<ContainerPtr, bool> returning_;  // after a preemption; and whether its restore has begun
  std::set<ContainerPtr> renumbered_;
};

}  // namespace bobbin::daemon
