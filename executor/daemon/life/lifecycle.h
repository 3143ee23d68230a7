// A container's start and end: QUEUED to RUNNING, and anything to COMPLETE.
#pragma once

#include "executor/daemon/runtime/parts.h"

namespace bobbin::daemon {

class Lifecycle {
 public:
  explicit Lifecycle(Parts parts);

  // Takes up a container that an earlier daemon left.
  void recover(const ContainerPtr& container);

  // False while an earlier attempt is being cleared away, or the client has yet to bring its streams again.
  static bool can_start(const Container& container);
  // Records the start of a QUEUED container, and launches it.
  void start(const ContainerPtr& container);
  // Keeps one that has yet to start from starting, for that long.
  void hold(const ContainerPtr& container, const std::string& awaited, Duration time);
  // Adds a new container that need not wait, with one write to the database.
  Result<> add_and_start(const ContainerPtr& container);

  // Launches or restores a container that is on record, if that and `edit` can be stored.
  Result<> begin_attempt(const ContainerPtr& container, std::optional<Trigger> trigger,
                         const std::function<void(Progress&)>& edit);

  // Ends a container that has no process.
  void complete(const ContainerPtr& container, const Ending& ending);

  // Makes it CHECKPOINTED instead.
  void shelve(const ContainerPtr& container);

  // Gives up the cgroups of an attempt that has ended. Waiters hear of it, or of `trouble`.
  void release(const ContainerPtr& container);

  // `startable` is called for a container that is back in the queue and can start again.
  void on_startable(Registry::Listener startable) { startable_ = std::move(startable); }

  // `taken` hears first of each attempt that ends, and answers true if the container is to go on.
  using Taker = std::function<bool(const ContainerPtr&, const Ending&)>;
  void on_ending(Taker taken) { takers_.push_back(std::move(taken)); }

 private:
  void prepare_attempt(const api::Spec& spec, Progress& progress);
  void hold_back(const ContainerPtr& container, const std::string& fault);
  void hear_started(const ContainerPtr& container, const Started& started);
  void hear_ended(const ContainerPtr& container, const Ending& ending);
  void note_usage(Container& container) const;
  void try_release(const ContainerPtr& container, Duration next_delay);

  Parts parts_;
  Registry::Listener startable_;
  std::vector<Taker> takers_;
};

}  // namespace bobbin::daemon
