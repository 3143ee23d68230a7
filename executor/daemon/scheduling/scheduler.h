// Carries out the planner's decisions, after every change to a container that asked for resources.
#pragma once

#include <set>

#include "executor/daemon/life/driver.h"
#include "executor/daemon/scheduling/claims.h"
#include "executor/daemon/scheduling/updater.h"
#include "executor/scheduler/waiting_lines.h"

namespace bobbin::daemon {

// Before the pause or the kill that `winner` causes.
void note_preemption(Driver& driver, const ContainerPtr& victim, const ContainerId& winner, bool same_user);

class Scheduler {
 public:
  explicit Scheduler(Core core) : core_(core) {}
  void recover(const ContainerPtr& container);

  // Refuses what the node could not hold even if it were empty.
  Result<> check_could_fit(const api::Limits& limits) const;
  // For a new container: true if it can start at once, false if it may wait.
  Result<bool> has_room_for(const Container& container) const;

  // Whether one that holds no room could have its own at once.
  bool would_fit(const Container& container) const;

  // Takes a container as it is now, and plans from the loop.
  void track(const ContainerPtr& container);
  // Looks at a container anew, at once. Its own state may change during the call.
  void reconsider(const ContainerPtr& container);
  // An operator's resume. Without room, the container stays paused until there is some.
  Result<> resume(const ContainerPtr& container);

  // By this scheduler, and by a NodeManager.
  scheduler::Resources allocated() const;

  Updater& updater() { return updater_; }

 private:
  using Plan = scheduler::SteadyClaims<ContainerPtr>::Plan;

  void plan_soon();
  void plan_now();
  Plan list_claimants() const;
  Plan decide(const Plan& listed) const;
  void set_aside(const ContainerPtr& container, const scheduler::Decision& decision);
  void enforce_deadlines();
  void carry_out(const ContainerPtr& container, const scheduler::Claim& claim,
                 const scheduler::Decision& decision);
  void admit(const ContainerPtr& container);
  void keep_waiting(const ContainerPtr& container, const scheduler::Claim& claim,
                    const scheduler::Decision& decision);
  void preempt_by_killing(const ContainerPtr& container, const std::string& why);

  Core core_;
  scheduler::SteadyClaims<ContainerPtr> steady_;   // those that simply run
  scheduler::WaitingLines<ContainerPtr> waiting_;  // those that simply wait
  std::map<ContainerPtr, Timer> pause_limits_;     // of those
  std::set<ContainerPtr> claimants_;               // the rest, but for those that an operator has paused
  Updater updater_{core_, *this};
  bool planned_soon_ = false;
  Timer tick_;
};

}  // namespace bobbin::daemon
