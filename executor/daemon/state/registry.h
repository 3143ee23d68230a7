// The node's containers. Every change of state goes through here: checked against the table, stored,
// announced.
#pragma once

#include <map>

#include "executor/daemon/state/census.h"
#include "executor/daemon/state/store.h"

namespace bobbin::daemon {

constexpr size_t kMaxContainers = 100'000;

class Registry {
 public:
  using Listener = std::function<void(const ContainerPtr&)>;

  explicit Registry(Store& store) : store_(store) {}
  Result<> load();

  const std::map<ContainerId, ContainerPtr>& all() const { return containers_; }
  bool may_lack_containers() const { return store_.may_lack_containers(); }
  const Census& census() const { return census_; }
  ContainerPtr find(const ContainerId& id) const;
  // Larger than any given before, by this daemon or an earlier one.
  uint64_t next_number();

  Result<> add(const ContainerPtr& container);
  // From now on callers do not see it.
  void begin_removing(const ContainerPtr& container);
  Result<> erase(const ContainerPtr& container);

  // For what is asked for. If `edit` and the transition cannot be stored, neither happens.
  Result<> request(const ContainerPtr& container, std::optional<Trigger> trigger,
                   const std::function<void(Progress&)>& edit = {});
  // For what has happened, or must. It takes effect even if it cannot be stored; retry_saves() catches up.
  void record(const ContainerPtr& container, std::optional<Trigger> trigger);
  // If `edit` cannot be stored, it does not happen.
  Result<> edit_spec(const ContainerPtr& container, const std::function<void(api::Spec&)>& edit);
  void retry_saves();

  // Calls `waiter` now and after every change to the container, until it answers true.
  static void wait(const ContainerPtr& container, std::function<bool()> waiter);
  static void wake(const ContainerPtr& container);

  // Listeners hear of each new container and each transition, at once. They must not cause another.
  void listen(Listener listener) { listeners_.push_back(std::move(listener)); }

 private:
  void recount(const ContainerPtr& container);
  void announce(const ContainerPtr& container, bool transition);

  Store& store_;
  std::map<ContainerId, ContainerPtr> containers_;
  Census census_;
  std::vector<Listener> listeners_;
  std::vector<ContainerPtr> unstored_;
  uint64_t last_number_ = 0;
};

}  // namespace bobbin::daemon
