// What has happened to a container and why, in words. It is stored with the next change of the container.
#pragma once

#include "executor/api/diagnostics.h"
#include "executor/daemon/state/container.h"

namespace bobbin::daemon {

// For a container that has just been accepted, or has just made this transition.
void note_arrival(Container& container);
void note_transition(Container& container, Trigger trigger);
// For what changes no state. A repeat of the last line is dropped.
void note(Container& container, std::string_view what);
// Sets `waiting_for`. Of one wait, the timeline keeps the first cause.
void note_wait(Container& container, std::string what);

// Before the pause or the kill that `winner` causes.
void note_preemption(Container& victim, const ContainerId& winner, bool same_user);

api::Explanation explain(const Container& container);

}  // namespace bobbin::daemon
