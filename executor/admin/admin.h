// bobbin-admin's jobs. It is not setuid: it does what its caller may.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "executor/api/admin_requests.h"

namespace bobbin::admin {

Result<> setup(const SetupRequest& request, bool json);
// Returns the exit status: 1 if a check failed.
Result<int> doctor(const DoctorRequest& request, bool json);
Result<> start_daemon(bool through_systemd = true);
// Waits for standard input to close, and starts the daemon unless something was written there first.
Result<> keep_daemon();

}  // namespace bobbin::admin
