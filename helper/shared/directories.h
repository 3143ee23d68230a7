// Handing a directory to a user.
#pragma once

#include "common/core_operations.h"
#include "helper/shared/users.h"

namespace bobbin::helper {

Result<> give_directories(const Service& service, const PermittedUser& user,
                          const std::vector<GivenDirectory>& directories);

}  // namespace bobbin::helper
