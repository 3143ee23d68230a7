#pragma once

#include "executor/daemon/state/container.h"

namespace bobbin::daemon {

// Whether its work directory holds anything that Bobbin did not put there, or cannot be read.
bool has_written_files(const Container& container);

}  // namespace bobbin::daemon
