// The seccomp profile of a runc container, as the OCI runtime specification has it.
#pragma once

#include <vector>

#include "common/result.h"

namespace bobbin::admin {

// Returns the filter's instructions.
Result<std::vector<uint64_t>> compile_profile(std::string_view json);

}  // namespace bobbin::admin
