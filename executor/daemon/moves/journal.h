// What both ends of a move do to a container's record.
#pragma once

#include "executor/daemon/parts.h"

namespace bobbin::daemon {

using checkpoint::Event;

// Takes a step of the hand-over, with the edit that goes with it, in one write. It fails if
// the table has no such step, or if the step must be stored and cannot be.
Result<> take_step(const Parts& parts, const ContainerPtr& container, Event event,
                   const std::function<void(Progress&)>& edit = {});

// A node that has been drained is closed to all but a NodeManager.
Result<> set_open(bool open);
Result<> check_open();

// A new name for a move or a checkpoint.
std::string new_transit_name();
std::string checkpoints_directory();
std::string checkpoint_file(const std::string& name);
// Deletes the files that no container names.
void sweep_checkpoints(const Registry& registry);
// Spares the same files for good: when records have been lost, they may be the only copies of jobs' memory.
void keep_lost_checkpoints(const Registry& registry);

}  // namespace bobbin::daemon
