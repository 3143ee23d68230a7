// Unpacks zip and tar archives. libarchive reads them; every file is made here, beneath a descriptor.
#pragma once

#include <functional>

#include "common/fd.h"
#include "executor/tasks/localizer.h"

namespace bobbin::localizer {

// Hears how much of the archive has been read. Its failure ends the work.
using Advance = std::function<Result<>(uint64_t)>;

// Returns the space taken. The tree is readable and executable by everyone, and writable by no one.
Result<uint64_t> unpack(const Fd& archive, const Fd& into, const task::Bounds& bounds,
                        const Advance& advance);

}  // namespace bobbin::localizer
