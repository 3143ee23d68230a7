// A container that waits for the scheduler, a download, an upgrade or another node may have no client, and so
// no one to start a daemon that has crashed. While there are any, a small process stands by to do that.
#pragma once

#include <set>

#include "common/fd.h"

namespace bobbin::daemon {

struct Container;

class Standby {
 public:
  enum class For : uint8_t { kQueue, kLocalization, kPreparation, kUpgrade, kMove, kService };

  // Where systemd restarts the daemon, no process stands by.
  explicit Standby(bool supervised) : supervised_(supervised) {}
  Standby(const Standby&) = delete;
  Standby& operator=(const Standby&) = delete;
  ~Standby() { dismiss(); }  // a daemon that cannot start would only fail again

  void need(For reason, const Container* container, bool needed);
  // The daemon is stopping on request, and must stay stopped.
  void dismiss();

 private:
  Result<> spawn();

  bool supervised_;
  std::set<std::pair<For, const Container*>> needs_;
  Fd pipe_;  // the standby acts if this closes with nothing written
};

}  // namespace bobbin::daemon
