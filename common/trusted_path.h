// Opens a file that only root can have chosen the content of.
#pragma once

#include "common/fd.h"

namespace bobbin {

// Fails unless the file, and every directory and symlink on the way to it, is root's and writable by no one
// else. The error lists each bad path with the command that mends it.
Result<Fd> open_trusted(const std::string& path, int flags);

}  // namespace bobbin
