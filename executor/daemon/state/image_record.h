// An image that came in an archive or a layout, and that the engine has.
#pragma once

#include <string>
#include <vector>

#include "common/fields.h"

namespace bobbin::daemon {

// A record whose digest starts with this stands for a registry's repository, from which a user's own
// credentials have pulled. Its `users` have shown that they may pull from it.
constexpr std::string_view kRepositoryMark = "repository ";

struct ImageRecord {
  std::string digest;
  std::string id;  // the engine's: the same, unless it keeps its images in containerd
  std::vector<std::string> names;
  std::vector<std::string> users;  // who have brought it, and so may run it
  uint64_t bytes = 0;
  bool loaded = false;  // by Bobbin, which may therefore remove it
  int64_t used_ms = 0;
  std::vector<std::string> layers;
  std::string public_layout;  // If set, anyone could have fetched it from there.
  BOBBIN_FIELDS(digest, id, names, users, bytes, loaded, used_ms, layers, public_layout)
};

}  // namespace bobbin::daemon
