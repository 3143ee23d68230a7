// Removing a container's directories and record: on request, or when nobody has a use for them any more.
#pragma once

#include <set>

#include "executor/daemon/life/control.h"

namespace bobbin::daemon {

// It holds each job's /tmp.
std::string tmp_directory();
// Renames a directory, and returns where it is then. No id starts with a dot, so this frees the id.
std::string set_aside(const std::string& path, uint64_t number);
std::string name_aside(const std::string& path, uint64_t number);

class Removal {
 public:
  Removal(Parts parts, Control& control);
  void recover(const ContainerPtr& container);

  // Waiters hear when the container is erased, and `trouble` says if anything was left.
  Result<> remove(const ContainerPtr& container);
  // Removes the container if it asked for that, has ended, and its client has been told.
  void remove_if_finished(const ContainerPtr& container);

  // `erased` is called when the record of a container that had resources has gone.
  void on_erased(Action erased) { erased_ = std::move(erased); }

 private:
  void when_released(const ContainerPtr& container);
  void delete_directories(const ContainerPtr& container);
  void erase(const ContainerPtr& container);
  void sweep();
  bool sweep_one(const ContainerPtr& container);

  Parts parts_;
  Control& control_;
  std::set<ContainerPtr> watched_;  // waiting on a client or a NodeManager that may have gone
  Timer sweep_;
  Action erased_;
};

}  // namespace bobbin::daemon
