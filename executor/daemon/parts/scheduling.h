// The part of a container's record that scheduling/ owns.
#pragma once

#include <optional>
#include <string>

#include "common/usage.h"

namespace bobbin::daemon {

constexpr std::string_view kKilledWhilePaused = "the node ran out of memory while it was paused";

// The container that needs another's room.
struct Preemptor {
  std::string id;
  bool same_user = false;  // otherwise the victim's owner is not told its id
  BOBBIN_FIELDS(id, same_user)
};

struct SchedulingPart {
  bool swaps_out = false;  // These three are of the latest pause.
  bool goes_to_disk = false;
  std::optional<uint64_t> oom_kills_before;
  std::optional<Preemptor> preempted_for;
  bool type_is_pending = false;  // the kernel has yet to hear of a NodeManager's promotion or demotion
  BOBBIN_FIELDS(swaps_out, goes_to_disk, oom_kills_before, preempted_for, type_is_pending)

  void forget_pause() {
    swaps_out = goes_to_disk = false;
    oom_kills_before.reset();
  }
  bool was_damaged(const Usage& now) const { return oom_kills_before && now.oom_kills > *oom_kills_before; }
};

}  // namespace bobbin::daemon
