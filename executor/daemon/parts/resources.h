// The part of a container's record that resources/ owns.
#pragma once

#include "executor/api/types.h"
#include "executor/daemon/parts/image.h"

namespace bobbin::daemon {

// The same on every node, so that a container can move without noticing.
constexpr const char* kMovableWork = "/bobbin/work";
constexpr const char* kMovableLogs = "/bobbin/logs";
constexpr const char* kMovableCache = "/bobbin/cache";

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

struct ResourcePart {
  std::vector<Resource> list;  // in the order of their numbers
  uint32_t last = 0;
  std::string cache_mount = kMovableCache;  // where the job sees this node's cache
  BOBBIN_FIELDS(list, last, cache_mount)
};

// The steps of REINITIALIZING. While swapping, the container has no process.
enum class Restart : uint8_t { kStopping, kSwapping, kStarting };
constexpr auto names_of(Restart /*tag*/) { return std::array{"stopping", "swapping", "starting"}; }

struct UpgradePart {
  uint32_t through = 0;                                    // the last resource that the last upgrade knew of
  std::vector<std::string> command;                        // empty for the spec's, as in...
  std::optional<std::vector<std::string>> former_command;  // ...this, which a rollback returns to
  Restart restart = Restart::kStarting;
  std::vector<Link> swaps;  // still to be made
  std::string token;
  std::string failure;
  int64_t probation_ms = 0;
  int64_t probation_ends_ms = 0;
  std::optional<ImagePart> former_image;  // if the upgrade has changed it
  BOBBIN_FIELDS(through, command, former_command, restart, swaps, token, failure, probation_ms,
                probation_ends_ms, former_image)
};

}  // namespace bobbin::daemon
