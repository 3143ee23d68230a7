// Waits for a cgroup to freeze, or to empty.
#pragma once

#include "cgroups/placement.h"
#include "executor/events/loop.h"

namespace bobbin::daemon {

class CgroupWatch {
 public:
  enum class Until : uint8_t { kFrozen, kEmpty };

  // Calls back once, from the loop, unless it is destroyed first. A cgroup that is gone counts as empty.
  CgroupWatch(Loop& loop, const Result<cgroups::Placement>& placement, Until until, Done done);
  CgroupWatch(const CgroupWatch&) = delete;
  CgroupWatch& operator=(const CgroupWatch&) = delete;
  ~CgroupWatch() = default;

 private:
  void await_notice();
  void recheck_after(Duration delay);
  bool finish_if_reached();

  Loop& loop_;
  Until until_;
  Done done_;
  std::optional<Error> unreadable_;
  Watch events_;
  Timer recheck_;
};

}  // namespace bobbin::daemon
