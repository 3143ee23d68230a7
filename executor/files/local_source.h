// A resource's source on this node's file systems.
#pragma once

#include "common/fd.h"

namespace bobbin {

// Only a regular file will do.
Result<Fd> open_source(const std::string& path);

// Differs after any change to the file, and after a change of its mode.
std::string version_of(const struct stat& status);

}  // namespace bobbin
