// The node's containers. The driver adds, changes and erases them.
#pragma once

#include <map>

#include "executor/daemon/state/census.h"
#include "executor/daemon/state/store.h"

namespace bobbin::daemon {

constexpr size_t kMaxContainers = 100'000;

class Registry {
 public:
  explicit Registry(Store& store) : store_(store) {}
  Result<> load();

  const std::map<ContainerId, ContainerPtr>& all() const { return containers_; }
  bool may_lack_containers() const { return store_.may_lack_containers(); }
  const Census& census() const;
  ContainerPtr find(const ContainerId& id) const;
  // Larger than any given before, by this daemon or an earlier one.
  uint64_t next_number();

  Result<> add(const ContainerPtr& container);
  Result<> erase(const ContainerPtr& container);
  // For every change to its record or its spec. The census catches up when it is next asked.
  void recount(const ContainerPtr& container);

 private:
  Store& store_;
  std::map<ContainerId, ContainerPtr> containers_;
  mutable Census census_;
  mutable std::set<ContainerPtr> uncounted_;
  uint64_t last_number_ = 0;
};

}  // namespace bobbin::daemon
