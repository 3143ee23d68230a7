// Specs, which come through the API and in launch contexts.
#pragma once

#include "executor/api/types.h"

namespace bobbin::fuzz {

// One of each kind of container.
std::vector<api::Spec> valid_specs();

// Says whether the daemon admits it, and requires that what is admitted be within the stated limits.
bool check_admission(const api::Spec& spec);

}  // namespace bobbin::fuzz
