// Hands work from other threads, PMIx's and the peers', to the one loop that has all the state.
#pragma once

#include <mutex>
#include <vector>

#include "executor/events/loop.h"

namespace bobbin::service {

class Mailbox {
 public:
  Mailbox(Loop& loop, Fd event_fd);

  // From any thread.
  void post(Action action);
  // From the loop: runs what has been posted so far.
  void drain();

 private:
  void await();

  Watch bell_;
  std::mutex mutex_;
  std::vector<Action> posted_;
};

}  // namespace bobbin::service
