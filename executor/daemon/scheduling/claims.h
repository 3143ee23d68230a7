// Between the daemon's containers and the planner's claims. It makes no system call.
#pragma once

#include "executor/daemon/state/container.h"
#include "executor/scheduler/planner.h"

namespace bobbin::daemon {

scheduler::Resources resources_of(const api::Limits& limits);

// A NodeManager schedules its own containers, and one that asks for nothing always fits.
bool asks_for_room(const Container& container);
// It takes no room while it is LOCALIZING or PREPARING.
bool is_scheduled(const Container& container);

scheduler::Claim claim_of(const Container& container);

// "512 MiB of memory and 1.5 CPUs"
std::string describe(scheduler::Resources resources);

// What `status` shows for a container that waits.
std::string describe_wait(const scheduler::Claim& claim, const scheduler::Decision& decision);

}  // namespace bobbin::daemon
