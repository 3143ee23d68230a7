// From a wish for a container to one in the registry: its launch context is fetched and checked, and its mode
// chosen. Until then neither node has stored anything.
#pragma once

#include "executor/daemon/life/removal.h"
#include "executor/daemon/moves/launch_context.h"
#include "executor/daemon/moves/mover.h"
#include "executor/daemon/moves/slots.h"
#include "executor/daemon/resources/localization.h"
#include "executor/daemon/scheduling/scheduler.h"

namespace bobbin::daemon {

struct Wish {
  api::Origin origin;  // with no `from` for a file, and then perhaps no id
  std::string token;
  ContainerPtr launch;   // a NodeManager's, which is to take the origin's place
  std::vector<Fd> file;  // none, or one
};

// From the container's own checkpoint.
Result<Wish> wish_to_restore(const Container& container, const api::RestoreParameters& asked);

// One move or restore, at the target.
struct Arrival {
  Wish wish;
  std::function<void(const Result<ContainerPtr>&)> taken_in;  // called once
  std::string name;
  int64_t deadline_ms = 0;
  LaunchContext launch_context;
  ContainerPtr container;
  MoverPtr mover;
  Mover::Answer admitted;  // the mover waits for this
  Slots::Ticket slot;
  Timer deadline;
  Timer retry;
  bool busy = false;  // discarding or telling
  bool discarded = false;

  bool is_from_file() const { return wish.origin.from.empty(); }
};
using ArrivalPtr = std::shared_ptr<Arrival>;

class Intake {
 public:
  struct Managers {
    Removal& removal;
    Scheduler& scheduler;
    Cache& cache;
    Localization& localization;
  };

  Intake(Core core, Managers managers) : core_(core), managers_(managers) {}

  // `done` hears when the arrival has its container, or why not. It is not called if the arrival has been
  // given up.
  void take_in(const ArrivalPtr& arrival, const Done& done);

 private:
  void choose_mode(const ArrivalPtr& arrival, uint32_t uid, const std::string& obstacle, const Done& done);
  void make_way(const ArrivalPtr& arrival, const ContainerPtr& made, const Done& done);
  Result<ContainerPtr> make(const Arrival& arrival, uint32_t uid, const std::string& obstacle) const;
  Result<> revive(const ContainerPtr& existing, const Arrival& arrival, const Container& made);
  void hand_to_managers(const ContainerPtr& container);

  Core core_;
  Managers managers_;
};

}  // namespace bobbin::daemon
