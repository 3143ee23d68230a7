// Adds up the memory of all containers: a few in each turn of the loop, in at most a twentieth of the
// daemon's time.
#pragma once

#include "executor/daemon/life/driver.h"

namespace bobbin::daemon {

class MemorySurvey {
 public:
  struct Sums {
    int64_t promised = 0;
    int64_t used = 0;  // by the containers that the capacity is for
  };

  explicit MemorySurvey(Core core) : core_(core) {}

  // Those of the last whole survey. Starts the next one if it is due. They may count memory twice, if it has
  // passed from one job to another between two turns.
  Sums latest();
  // Makes a whole survey now, while nothing else happens in the daemon.
  void make_at_once();
  void outdate() { due_ = {}; }
  void stop();

  int64_t resident(const Container& container) const;

 private:
  using Clock = std::chrono::steady_clock;

  void begin();
  void read_at_most(size_t count);

  Core core_;
  Sums whole_;
  Sums so_far_;
  std::vector<ContainerPtr> unread_;
  Clock::duration spent_{};
  Clock::time_point due_;
  Timer next_turn_;
};

}  // namespace bobbin::daemon
