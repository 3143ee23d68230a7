// bobbin gc: root looks where the daemon cannot, and the daemon removes what none of its containers has.
#pragma once

#include "executor/api/admin_requests.h"

namespace bobbin::admin {

// Returns the exit status: 1 if something could not be removed.
Result<int> gc(const GcRequest& request, bool json);

}  // namespace bobbin::admin
