// The kernel takes up an interrupted sleep or poll from notes that it keeps for the thread. CRIU's dump
// destroys those, so the call would fail with EINTR, in the copy and in the job that goes on, though no
// signal came.
#pragma once

#include "checkpoint/module/held_files.h"

namespace bobbin::helper {

// Has such calls of a frozen job begin again instead.
void restart_waits(const std::vector<pid_t>& threads, uid_t user);

}  // namespace bobbin::helper
