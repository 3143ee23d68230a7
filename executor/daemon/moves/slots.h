// A limit on how many moves run at once. The rest wait their turn.
#pragma once

#include <list>

#include "executor/events/loop.h"

namespace bobbin::daemon {

class Slots {
 public:
  // A slot, or a place in the line, for as long as it is held.
  using Ticket = std::shared_ptr<void>;

  Slots(Loop& loop, size_t count) : loop_(loop), count_(count) {}

  // `granted` is called from the loop, unless the ticket has gone by then.
  Ticket take(Action granted) {
    const auto place = line_.insert(line_.end(), std::move(granted));
    grant_soon();
    return {&*place, [this, place](void* /*action*/) {
              line_.erase(place);
              grant_soon();
            }};
  }

 private:
  // One at a time, since a grant may change the line.
  void grant_soon() {
    loop_.post([this] {
      auto each = line_.begin();
      for (size_t index = 0; index < count_ && each != line_.end(); ++index, ++each) {
        if (!*each) continue;
        grant_soon();
        return std::exchange(*each, {})();
      }
    });
  }

  Loop& loop_;
  size_t count_;
  std::list<Action> line_;
};

}  // namespace bobbin::daemon
