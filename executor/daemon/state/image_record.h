// An image that came in an archive or a layout, and that the engine has.
#pragma once

#include <string>
#include <vector>

#include "common/fields.h"
#include "common/text.h"

namespace bobbin::daemon {

// A record whose digest starts with this stands for a registry's repository, and has the layers that came
// from it. If a user's own credentials have pulled, its `users` have shown that they may.
constexpr std::string_view kRepositoryMark = "repository ";
constexpr std::string_view kOpenRepositoryMark = "repository for all ";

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

  bool is_for(const std::string& user) const {
    return contains(users, user) || !public_layout.empty() || digest.starts_with(kOpenRepositoryMark);
  }
};

}  // namespace bobbin::daemon
