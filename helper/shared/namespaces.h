// A NodeManager's own mount and network namespaces, such as those of PrivateTmp=, which its jobs share.
#pragma once

#include "common/fd.h"

namespace bobbin::helper {

class Namespaces {
 public:
  // Those of a process in /proc that are not the helper's own. In one that anyone but root has arranged, /etc
  // or a device could be forged. So they are refused if a user namespace owns them, or if the process may be
  // in a container.
  static Result<Namespaces> of(const Fd& process);

  Result<> join() const;

 private:
  std::vector<Fd> differing_;
};

}  // namespace bobbin::helper
