#pragma once

#include "helper/shared/users.h"

namespace bobbin::helper {

// Whether a POSIX extended expression matches the whole of `path`. A child works that out, as `account`.
Result<bool> matches_without_privilege(const Account& account, const std::string& pattern,
                                       const std::string& path);

}  // namespace bobbin::helper
