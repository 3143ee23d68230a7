// The mounts of this process's namespace. Reading them asks no file system, so none can make it hang.
#pragma once

#include <vector>

#include "common/result.h"

namespace bobbin {

struct MountEntry {
  int id = 0;
  std::string path;
  std::string type;
  std::vector<std::string> options;  // the file system's own

  bool is_fuse() const { return type == "fuse" || type.starts_with("fuse."); }
  bool is_within(const std::string& directory) const {
    return directory == "/" || (path + "/").starts_with(directory + "/");
  }
};

// In the order in which they were mounted.
Result<std::vector<MountEntry>> read_mount_table(const std::string& file = "/proc/self/mountinfo");

}  // namespace bobbin
