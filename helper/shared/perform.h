// The function of each row of common/operation_table.h.
#pragma once

#include "helper/shared/call.h"
#include "helper/shared/context.h"

namespace bobbin::helper {

// The program that the row names has this for the row's type.
template <class Kind>
Result<> perform(const Context& helper, const Kind& request, Call& call);

}  // namespace bobbin::helper
