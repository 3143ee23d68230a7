// A new pseudo-terminal, for a shell whose user is at the other end of two streams.
#pragma once

#include "common/fd.h"

namespace bobbin {

// The master, and then the terminal itself.
Result<FdPair> open_terminal();

// Copies in both directions until the terminal has been closed, or nobody reads `output`.
void relay_terminal(const Fd& master, int input, int output);

}  // namespace bobbin
