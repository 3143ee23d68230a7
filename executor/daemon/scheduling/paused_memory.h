// While any job is paused, watches the node's memory and carries out the decisions of scheduler/relief.h.
// It brings a resumed job's memory back.
#pragma once

#include <map>
#include <set>

#include "cgroups/swap.h"
#include "executor/daemon/scheduling/memory_survey.h"
#include "executor/scheduler/relief.h"

namespace bobbin::daemon {

class PausedMemory {
 public:
  explicit PausedMemory(Core core) : core_(core) {}

  void follow(const ContainerPtr& container);
  // Its memory goes to swap as soon as it is frozen, wanted or not.
  void push_out(const ContainerPtr& container);
  // Takes up a container that is paused, or whose pause has changed.
  void watch(const ContainerPtr& container);

 private:
  struct Paused {
    std::optional<uint64_t> swap_left;  // after it was swapped out as far as it would go
    int interruptions = 0;              // by the helper's death
  };

  void look();
  void relieve(scheduler::NodeMemory node, const cgroups::Swap& swap, bool is_certain);
  bool is_capped() const;
  scheduler::NodeMemory read_node(const cgroups::Swap& swap);
  scheduler::PausedJob describe(const ContainerPtr& container, const cgroups::Swap& swap) const;
  void swap_out(const ContainerPtr& container);
  void swap_in(const ContainerPtr& container);
  void end_if_damaged(const ContainerPtr& container);
  bool send_to_disk(const ContainerPtr& container);
  void end(const ContainerPtr& container, std::string_view why);

  Core core_;
  std::map<ContainerPtr, Paused> paused_;
  std::set<ContainerPtr> swapping_;
  std::vector<ContainerPtr> ending_;
  MemorySurvey survey_{core_};
  std::string kernel_kills_;  // on the whole node
  Timer next_look_;
};

}  // namespace bobbin::daemon
