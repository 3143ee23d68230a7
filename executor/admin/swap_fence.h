// Keeps all but paused jobs from swapping. The file paths::swap_fence() lists each setting that was changed,
// after its former value, and tells the helper to fence each new container too.
#pragma once

#include "cgroups/placement.h"
#include "common/config.h"

namespace bobbin::admin {

constexpr const char* kSystemctl = "/bin/systemctl";
bool systemd_runs();

struct FenceFaults {
  std::vector<cgroups::Place> open;    // may swap, and should not
  std::vector<cgroups::Place> closed;  // keep the containers beneath them from swapping
};
Result<FenceFaults> survey_fence(const cgroups::Layout& layout, const Config& config, uid_t service);

// Returns how many settings it changed.
Result<size_t> raise_fence(const Config& config, uid_t service);
// Says whether there was one.
Result<bool> lower_fence();

}  // namespace bobbin::admin
