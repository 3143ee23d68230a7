// Containers that wait for the scheduler may have no client, and so no one to start a daemon that has
// crashed. While there are any, a small process stands by to do that.
#pragma once

#include "common/fd.h"

namespace bobbin::daemon {

class Keeper {
 public:
  void set_needed(bool needed);

 private:
  Result<> spawn();

  Fd pipe_;  // the keeper acts if this closes with nothing written
};

}  // namespace bobbin::daemon
