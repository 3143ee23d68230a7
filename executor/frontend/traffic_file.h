// A NodeManager's batch of commands for `tc`. Parsing it makes no system call.
#pragma once

#include "common/traffic.h"
#include "executor/frontend/forms.h"

namespace bobbin::frontend {

constexpr size_t kMaxTrafficFileBytes = 64 << 10;

// Only the lines that Hadoop writes are accepted.
Result<std::vector<TrafficRule>> parse_traffic_file(std::string_view content);

}  // namespace bobbin::frontend
