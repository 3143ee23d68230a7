// What the engine has, and who has brought it.
#pragma once

#include <string>
#include <vector>

#include "common/fields.h"
#include "common/text.h"

namespace bobbin::daemon {

// It came in an archive or a layout.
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

  bool is_for(const std::string& user) const { return contains(users, user) || !public_layout.empty(); }
};

// A registry's repository. It has one record for pulls that needed no credentials, and one for those that
// did.
struct RepositoryRecord {
  std::string name;
  bool is_open = false;
  std::vector<std::string> users;  // who have shown that they may pull
  std::vector<std::string> layers;
  BOBBIN_FIELDS(name, is_open, users, layers)

  std::string key() const { return text(name, is_open ? " open" : " private"); }
  bool is_for(const std::string& user) const { return is_open || contains(users, user); }
};

}  // namespace bobbin::daemon
