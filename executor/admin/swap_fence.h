// Keeps all but paused jobs from swapping. The file paths::swap_fence() lists each setting that was changed,
// after its former value, and tells the helper to fence each new container too.
#pragma once

#include "cgroups/placement.h"

namespace bobbin::admin {

constexpr const char* kSystemctl = "/bin/systemctl";
bool systemd_runs();

// Those that may swap, and should not.
Result<std::vector<cgroups::Place>> unfenced_cgroups(const cgroups::Layout& layout, const std::string& parent,
                                                     uid_t service);

// Returns how many settings it changed.
Result<size_t> raise_fence(const std::string& parent, uid_t service);
// Says whether there was one.
Result<bool> lower_fence();

}  // namespace bobbin::admin
