// The variables of a launch context that make a YARN container a service, or a child of one.
#pragma once

#include "executor/api/types.h"
#include "executor/json/value.h"

namespace bobbin::frontend {

Result<> apply_service_variables(const json::Value& environment, api::Spec& spec);

}  // namespace bobbin::frontend
