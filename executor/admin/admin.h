// bobbin-admin's jobs. It is not setuid: it does what its caller may.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/result.h"

namespace bobbin::admin {

struct SetupRequest {
  std::optional<std::string> service_user;
  bool checkpoints = false;
  std::optional<std::string> join;  // a file, or "-"
  std::optional<std::string> listen;
  std::optional<uint64_t> swap_bytes;  // zero for the default
  bool no_swap = false;
  BOBBIN_FIELDS(service_user, checkpoints, join, listen, swap_bytes, no_swap)
};

struct DoctorRequest {
  bool quick = true;  // no canaries
  std::string user;   // of the canaries; empty to let the doctor choose
  std::vector<std::string> peers;
  BOBBIN_FIELDS(quick, user, peers)
};

Result<> setup(const SetupRequest& request, bool json);
// Returns the exit status: 1 if a check failed.
Result<int> doctor(const DoctorRequest& request, bool json);
Result<> start_daemon();
// Waits for standard input to close, and starts the daemon unless something was written there first.
Result<> keep_daemon();

}  // namespace bobbin::admin
