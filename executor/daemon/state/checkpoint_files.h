// The files that hold containers' checkpoints, in the daemon's directory.
#pragma once

#include "executor/daemon/state/registry.h"

namespace bobbin::daemon {

std::string checkpoints_directory();
std::string checkpoint_file(const std::string& name);
// Deletes the files that no container names.
void sweep_checkpoints(const Registry& registry);
// Spares the same files for good: when records have been lost, they may be the only copies of jobs' memory.
void keep_lost_checkpoints(const Registry& registry);

}  // namespace bobbin::daemon
