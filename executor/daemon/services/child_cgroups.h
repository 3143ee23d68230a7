// The cgroups of one service's children. The daemon makes and owns them, so it can limit and kill a child
// with no help from the service or from root. A child with no limit is in v2 alone, where no controller is
// on, since a controller's state is most of what a cgroup costs.
//
//   delegated/children/ID           with limits; also in each v1 hierarchy that sets one of them
//   delegated/children/plain/ID     without
#pragma once

#include "cgroups/placement.h"
#include "executor/daemon/services/family.h"

namespace bobbin::daemon {

class ChildCgroups {
 public:
  // `service` is the service's own placement.
  static Result<ChildCgroups> open(const cgroups::Placement& service);

  // Safe to repeat.
  Result<> make(uint32_t child, const Limits& limits) const;
  // As the service reaches them, through the descriptors that it has from `first_descriptor` on.
  std::vector<std::string> directories(const Limits& limits, int first_descriptor) const;
  std::string path(uint32_t child, const Limits& limits) const;
  pid_t first_process(uint32_t child, const Limits& limits) const;
  bool ran_out_of_memory(uint32_t child, const Limits& limits) const;
  bool are_all_empty() const;
  // Says whether there was any process to kill.
  bool kill(uint32_t child, const Limits& limits) const;
  // Kills what is in them, and says whether they are gone.
  bool remove(uint32_t child) const;
  // Every child that has one.
  std::vector<uint32_t> list() const;
  // Once no child's is left.
  void close() const;

 private:
  struct Part {
    cgroups::Place place;
    Fd directory;
  };

  static bool holds(const Part& part, const Limits& limits);
  cgroups::Placement placement_of(uint32_t child, const Limits& limits) const;

  std::vector<Part> parts_;  // the v2 one first
};

}  // namespace bobbin::daemon
