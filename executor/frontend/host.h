// What the front end finds out, and says, without the daemon.
#pragma once

#include "executor/frontend/forms.h"

namespace bobbin::frontend {

// One line on standard error, which the NodeManager puts in its log or in a container's diagnostics.
void remark(std::string_view message);

// With every link resolved.
Result<std::string> real_path(const std::string& path);

struct Mount {
  std::string path;
  std::string type;
  Words options;
};

// The mount that holds `path`.
Result<Mount> mount_of(const std::string& path);

// Bobbin knows a hierarchy by its first mount. A NodeManager may name a cgroup through a link, such as
// cpu -> cpu,cpuacct, or through a second mount.
Result<Words> first_spellings(const Words& cgroups);

// The directories that exist at this path beneath a cgroup mount, and are this account's.
Result<Words> cgroups_named(const std::string& path);
// Where the NodeManager would have made a container's cgroup. Under cgroup v2, Hadoop 3.5.0 makes one for a
// Docker or a runc container and does not name it.
Result<std::string> usual_cgroup_path(const std::string& container);

// What bobbin-admin prints. It has the libraries that a static program lacks, such as those that look up
// accounts.
Result<std::string> ask_admin(Words arguments, std::string_view input = {});

// On cgroup v1, this process's cpu cgroup if it is the service account's own, and so may be lent to a job.
std::optional<std::string> own_cpu_cgroup();

// What `taskset` or `numactl` set for this process.
Affinity own_affinity();

}  // namespace bobbin::frontend
