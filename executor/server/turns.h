// Work for ordinary users, who take turns. The loop looks at everything else between any two pieces, and
// spends at most about half of its time on them, so no flood of theirs can starve the NodeManager or each
// other.
#pragma once

#include <sys/types.h>

#include <deque>
#include <map>

#include "executor/events/loop.h"

namespace bobbin {

class Turns {
 public:
  explicit Turns(Loop& loop) : loop_(loop) {}

  // Never runs it during this call.
  void add(uid_t user, Action work);

 private:
  void take_next();

  Loop& loop_;
  std::map<uid_t, std::deque<Action>> waiting_;
  std::deque<uid_t> order_;
  bool due_ = false;  // take_next() is running, or will
  Duration spent_{};  // since the last rest
  Timer rest_;
};

}  // namespace bobbin
