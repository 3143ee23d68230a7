// The origin's end of a move. A checkpoint is a move into a file.
#pragma once

#include "executor/daemon/life/driver.h"
#include "executor/daemon/moves/journal.h"
#include "executor/daemon/moves/mover.h"
#include "executor/daemon/moves/slots.h"

namespace bobbin::daemon {

class Departures {
 public:
  explicit Departures(Core core) : core_(core) {}
  void recover(const ContainerPtr& container);
  void follow(const ContainerPtr& container);

  // Answers another node's pull with a launch context, and takes over the mover that serves it.
  Result<> offer(const MoverPtr& mover, const std::string& host, const mover::Pull& pull,
                 const Mover::Answer& answer);
  // Answers with a Receipt, once the container has ended or has been resumed.
  Result<> hear(const std::string& host, const mover::Outcome& outcome, const Mover::Answer& answer);

  Result<> checkpoint(const ContainerPtr& container, const api::CheckpointParameters& asked,
                      std::vector<Fd> exported, api::SavedFor reason);

  // Fails once the container has been handed over.
  Result<> give_up(const ContainerPtr& container, const std::string& why);
  Result<> settle(const ContainerPtr& container, bool moved);

 private:
  struct Departure {
    ContainerPtr container;
    std::string name;
    MoverPtr mover;
    api::Move report;
    int64_t deadline_ms = 0;
    std::string launch_context;  // as it was offered
    bool precopy = false;
    bool leave_running = false;
    int64_t frozen_ms = 0;
    op::Outside outside = op::Outside::kRefuse;
    api::SavedFor reason = api::SavedFor::kRequest;
    bool silencing = false;
    bool discarding = false;
    Slots::Ticket slot;
    Mover::Answer frozen;  // the mover waits for this
    Timer deadline;
  };
  using DeparturePtr = std::shared_ptr<Departure>;

  Result<ContainerPtr> find_offered(const mover::Pull& pull) const;
  void attend(const DeparturePtr& departure);
  Result<> take(const DeparturePtr& departure, mover::Verb verb, const json::Value& asked,
                const Mover::Answer& answer);
  Result<mover::Job> begin(const DeparturePtr& departure, const std::string& token);
  Result<> freeze(const DeparturePtr& departure, const Mover::Answer& answer);
  Result<mover::Go> hand_over(const Departure& departure);
  Result<> decide(const ContainerPtr& container, Event event, const std::string& failure);
  std::string take_outcome(const ContainerPtr& container, const std::string& host,
                           const mover::Outcome& outcome);
  void advance(const ContainerPtr& container);
  void leave(const DeparturePtr& departure);
  void end_copy(const ContainerPtr& container);
  void wind_up(const DeparturePtr& departure);
  void finish(const ContainerPtr& container);

  Core core_;
  Slots slots_{core_.loop, core_.settings.parallel_moves};
  std::map<ContainerPtr, DeparturePtr> departures_;  // those that are in the journal
};

}  // namespace bobbin::daemon
