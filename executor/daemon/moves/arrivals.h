// The target's end of a move. A restore is a move out of a file.
#pragma once

#include "executor/daemon/moves/intake.h"
#include "executor/daemon/moves/journal.h"

namespace bobbin::daemon {

class Arrivals {
 public:
  using TakenIn = std::function<void(const Result<ContainerPtr>&)>;

  Arrivals(Core core, Intake::Managers managers)
      : core_(core), removal_(managers.removal), scheduler_(managers.scheduler), intake_(core, managers) {}
  void recover(const ContainerPtr& container);
  void follow(const ContainerPtr& container);

  // `taken_in` is called once, from the loop. The container's `move` tells the rest.
  Result<ArrivalPtr> pull(Wish wish, TakenIn taken_in);
  // The one for this id that is under way, with a container or not yet.
  ArrivalPtr find(const std::string& id) const;

  // Fails once the container runs here.
  Result<> give_up(const ArrivalPtr& arrival, const Error& why);
  // Stops trying to tell the origin.
  Result<> settle(const ArrivalPtr& arrival);

 private:
  void start_mover(const ArrivalPtr& arrival);
  Result<> take(const ArrivalPtr& arrival, mover::Verb verb, const json::Value& asked,
                const Mover::Answer& answer);
  Result<> accept(const ArrivalPtr& arrival, const mover::Offer& offer, const Mover::Answer& answer);
  void attend(const ArrivalPtr& arrival);
  void set_deadline(const ArrivalPtr& arrival);
  Result<mover::Job> admit_mover(const Arrival& arrival);
  Result<> restore(const ContainerPtr& container, const mover::Go& go);
  void advance(const ArrivalPtr& arrival);
  void note_arrival(const ContainerPtr& container);
  bool clear_away(const ArrivalPtr& arrival);
  void discard(const ArrivalPtr& arrival);
  void tell(const ArrivalPtr& arrival, Event outcome);
  void hear_receipt(const ArrivalPtr& arrival, const Result<mover::Receipt>& receipt);
  void advance_after(const ArrivalPtr& arrival, Duration delay);
  void finish(const ArrivalPtr& arrival);

  Core core_;
  Removal& removal_;
  Scheduler& scheduler_;
  Intake intake_;
  Slots slots_{core_.loop, core_.settings.parallel_moves};
  std::set<ArrivalPtr> arrivals_;
  std::map<ContainerPtr, ArrivalPtr> attended_;  // those that have a container
};

}  // namespace bobbin::daemon
