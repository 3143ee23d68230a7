// SELinux, for programs and jobs that the helper does not execute itself.
#pragma once

#include "common/labels.h"

namespace bobbin::labels {

// This thread changes its domain now. A change at an exec would clear its parent-death signal.
Result<> enter(std::string_view type);

// For a job that another program has started: fails unless it is confined as a launch would have it.
Result<> check_job(pid_t pid, const std::string& name);

}  // namespace bobbin::labels
