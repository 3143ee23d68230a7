// What has happened to a container and why, in words. It is stored with the next change of the container.
#pragma once

#include "executor/api/diagnostics.h"
#include "executor/daemon/state/container.h"

namespace bobbin::daemon {

// For a record that has just been accepted, or has just made this transition.
void note_arrival(Record& record, bool from_nodemanager, int64_t time_ms);
void note_transition(Record& record, const Effort& effort, Trigger trigger, int64_t time_ms);

// For what changes no state. A repeat of the last line is dropped.
void note(Record& record, std::string_view what, int64_t time_ms);
// Of one wait, the timeline keeps the first cause.
void note_wait(Record& record, std::string_view what, int64_t time_ms);

api::Explanation explain(const Container& container);

}  // namespace bobbin::daemon
