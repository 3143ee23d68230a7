// An image that came in an archive, and that the engine has.
#pragma once

#include <string>
#include <vector>

#include "common/fields.h"

namespace bobbin::daemon {

struct ImageRecord {
  std::string digest;
  std::string id;  // the engine's: the same, unless it keeps its images in containerd
  std::vector<std::string> names;
  std::vector<std::string> users;  // who have brought it, and so may run it
  uint64_t bytes = 0;
  bool loaded = false;  // by Bobbin, which may therefore remove it
  int64_t used_ms = 0;
  BOBBIN_FIELDS(digest, id, names, users, bytes, loaded, used_ms)
};

}  // namespace bobbin::daemon
