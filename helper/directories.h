// Handing a directory to a user.
#pragma once

#include "common/operations.h"
#include "helper/users.h"

namespace bobbin::helper {

Result<> give_directories(const Service& service, const PermittedUser& user,
                          const std::vector<GivenDirectory>& directories);

}  // namespace bobbin::helper
