// The init of a container that has namespaces, as the kernel shows it.
#pragma once

#include "cgroups/cgroup.h"

namespace bobbin::helper {

struct FirstProcess {
  pid_t pid = 0;
  Fd handle;
  std::vector<uint32_t> groups;
};

Result<FirstProcess> find_first_process(const cgroups::Cgroup& cgroup, uid_t uid);

}  // namespace bobbin::helper
