#pragma once

#include "executor/tasks/localizer.h"

namespace bobbin::task {

// Each leaves this process only what the task needs.
Result<> confine_for(const LocalizerTask& task);
Result<> confine_for(const RewriterTask& task);

// The second step of a Fetch, before it reads a byte of its source. `entry` is empty if it could not be made.
Result<> confine_to_entry(const Fetch& task, const std::string& entry);

}  // namespace bobbin::task
