// Removing a container's directories and record: on request, or when nobody has a use for them any more.
#pragma once

#include <set>

#include "executor/daemon/life/driver.h"

namespace bobbin::daemon {

// It holds each job's /tmp.
std::string tmp_directory();
// Renames a directory, and returns where it is then. No id starts with a dot, so this frees the id.
std::string set_aside(const std::string& path, uint64_t number);
std::string name_aside(const std::string& path, uint64_t number);

class Removal {
 public:
  explicit Removal(Core core) : core_(core) {}
  void recover(const ContainerPtr& container);
  // Looks now and then for containers whose client or NodeManager has gone.
  void sweep();
  void follow_end(const ContainerPtr& container);
  // Deletes the directories of a container that is being removed, once nothing else has it.
  void follow(const ContainerPtr& container);

  // Waiters hear when the container is erased, and `trouble` says if anything was left.
  Result<> remove(const ContainerPtr& container);
  // Removes the container if it asked for that, has ended, and its client has been told.
  void remove_if_finished(const ContainerPtr& container);

 private:
  void delete_directories(const ContainerPtr& container, int failures);
  void erase(const ContainerPtr& container);
  bool sweep_one(const ContainerPtr& container);

  Core core_;
  std::set<ContainerPtr> watched_;  // waiting on a client or a NodeManager that may have gone
  Timer sweep_;
  std::set<ContainerPtr> deleting_;
};

}  // namespace bobbin::daemon
