// What the helper believes about a container: a file of its own, in a directory that only root can enter.
// It is written before the container's cgroups exist, and removed after they are gone.
#pragma once

#include "common/fd.h"
#include "common/record_format.h"

namespace bobbin::helper {

class Records {
 public:
  Records() = default;
  static Result<Records> open();

  Result<> create(const ContainerId& id, const Record& record) const;
  Result<> replace(const ContainerId& id, const Record& record) const;
  // Fails with ENOENT if there is none, or if a launch died before it had written a byte.
  Result<Record> read(const ContainerId& id) const;
  Result<> remove(const ContainerId& id) const;
  // Waits its turn to change the container's memory settings. The turn lasts as long as the descriptor.
  Result<Fd> lock(const ContainerId& id) const;

 private:
  explicit Records(Fd directory) : directory_(std::move(directory)) {}
  Fd directory_;
};

}  // namespace bobbin::helper
