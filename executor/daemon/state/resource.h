// One request for a resource, as it is stored with its container.
#pragma once

#include "executor/api/types.h"

namespace bobbin::daemon {

constexpr size_t kMaxResources = 2000;  // names, of one container

enum class Role : uint8_t {
  kNone,     // pending, or failed
  kLinked,   // the name leads to it
  kStaged,   // the next upgrade links it
  kFormer,   // a rollback links it again
  kLeaving,  // a rollback is unlinking it
};
constexpr auto names_of(Role /*tag*/) { return std::array{"none", "linked", "staged", "former", "leaving"}; }

struct Resource {
  uint32_t number = 0;  // rises with each request
  std::string name;
  std::string url;       // with its secrets
  bool initial = false;  // the job does not start without it
  uint32_t call = 0;     // the same for those that were asked for together
  api::LocalizationState state = api::LocalizationState::kPending;
  std::string diagnostics;
  std::string path;  // in the cache, once it is there
  uint64_t bytes = 0;
  uint64_t total_bytes = 0;
  Role role = Role::kNone;
  std::string aside;     // set while an upgrade that linked it can be rolled back: see Link
  std::string seen_at;   // where a job that has moved saw it, and still does
  std::string checksum;  // of its source's bytes
  BOBBIN_FIELDS(number, name, url, initial, call, state, diagnostics, path, bytes, total_bytes, role, aside,
                seen_at, checksum)

  bool is_pending() const { return state == api::LocalizationState::kPending; }
};

}  // namespace bobbin::daemon
