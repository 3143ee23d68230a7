// A FUSE mount stays when its server is killed with the job, and its directory can then not be deleted.
#pragma once

#include <vector>

#include "common/result.h"

namespace bobbin {

struct FuseMount {
  int id = 0;
  std::string path;
  std::string owner;  // a uid
};

// In the order in which they were mounted.
Result<std::vector<FuseMount>> fuse_mounts();

}  // namespace bobbin
