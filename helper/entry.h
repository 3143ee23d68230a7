// A setuid program starts in a state that its caller chose. This puts that state right.
#pragma once

#include "common/fd.h"

namespace bobbin::helper {

// Descriptors, environment, signals, umask and directory. Returns the channel, which came as standard input.
Result<Fd> reset_process();

// Limits, groups and ids. Afterwards the caller can no longer signal the helper.
Result<> become_wholly_root();

}  // namespace bobbin::helper
