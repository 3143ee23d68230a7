// What both ends of a move do to a container's record.
#pragma once

#include "executor/daemon/life/driver.h"
#include "executor/daemon/state/checkpoint_files.h"

namespace bobbin::daemon {

using checkpoint::Event;

// Takes a step of the hand-over, with the edit that goes with it, in one write. It fails if
// the table has no such step, or if the step must be stored and cannot be.
Result<> take_step(const Core& core, const ContainerPtr& container, Event event,
                   const std::function<void(MovePart&)>& edit = {});

// A node that has been drained is closed to all but a NodeManager.
Result<> set_open(bool open);
Result<> check_open();

// A new name for a move or a checkpoint.
std::string new_transit_name();

}  // namespace bobbin::daemon
