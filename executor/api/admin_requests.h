// What `bobbin` asks of bobbin-admin.
#pragma once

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

struct GcRequest {
  bool dry_run = false;
  bool force = false;
  BOBBIN_FIELDS(dry_run, force)
};

}  // namespace bobbin::admin
