// Deleting directory trees that a job has had its way with.
#pragma once

#include "common/directory.h"

namespace bobbin {

// Follows no link in or at `path`, enters no other mount, opens up locked directories, and holds two
// descriptors at any depth. It goes on past what it cannot delete, and reports the first such entry.
Result<> delete_tree(const std::string& path, bool keep_top);

}  // namespace bobbin
