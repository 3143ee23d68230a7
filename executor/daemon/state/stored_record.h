// Reads a record of any version.
#pragma once

#include "executor/daemon/state/record.h"

namespace bobbin::daemon {

Result<Record> parse_record(std::string_view stored);

}  // namespace bobbin::daemon
