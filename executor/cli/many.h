// What the commands that work on every container share.
#pragma once

#include <functional>

#include "executor/api/types.h"

namespace bobbin::cli {

Result<std::vector<api::Container>> list_containers(
    const std::function<bool(const api::Container&)>& is_wanted);

// Does the work once for each index below `count`, on `lanes` threads, and returns when all of it is done.
void work_in_lanes(size_t count, size_t lanes, const std::function<void(size_t index, size_t lane)>& work);

}  // namespace bobbin::cli
