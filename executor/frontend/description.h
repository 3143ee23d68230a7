// PIDFILE.bobbin, in which the plug-in says what Hadoop's arguments cannot.
#pragma once

#include "executor/api/types.h"

namespace bobbin::frontend {

constexpr size_t kMaxDescriptionBytes = 16 << 20;

// Sets the execution type, the isolation, and limits that are only shown: the NodeManager enforces its own.
// The job's environment may hold passwords, and is not passed on.
Result<> apply_description(std::string_view content, api::Spec& spec);

}  // namespace bobbin::frontend
