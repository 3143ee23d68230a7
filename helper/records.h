// What the helper believes about a container: a file of its own, in a directory that only root can enter.
// It is written before the container's cgroups exist, and removed after they are gone.
#pragma once

#include <string>
#include <vector>

#include "common/fd.h"
#include "common/operations.h"

namespace bobbin::helper {

struct DockerRecord {
  std::string parent;  // the NodeManager's cgroup, if the engine was given it
  std::vector<std::string> cgroups;
  bool runs_as_images_user = false;
  BOBBIN_FIELDS(parent, cgroups, runs_as_images_user)
};

struct Record {
  static constexpr uint32_t kVersion = 1;
  std::string user;
  uint32_t uid = 0;
  uint32_t gid = 0;
  Isolation isolation = Isolation::kStandard;
  int32_t oom_score = 0;  // as inherited
  std::string cgroup_parent;
  std::vector<std::string> borrowed_cgroups;
  std::vector<GivenDirectory> directories;
  std::vector<Bind> binds;
  std::string work_dir;
  DockerRecord docker;
  BOBBIN_FIELDS(user, uid, gid, isolation, oom_score, cgroup_parent, borrowed_cgroups, directories, binds,
                work_dir, docker)
};

class Records {
 public:
  static Result<Records> open();

  Result<> create(const ContainerId& id, const Record& record) const;
  Result<> replace(const ContainerId& id, const Record& record) const;
  // Fails with ENOENT if there is none, or if a launch died before it had written a byte.
  Result<Record> read(const ContainerId& id) const;
  Result<> remove(const ContainerId& id) const;
  // Waits its turn to change the container's memory settings. The turn lasts as long as the descriptor.
  Result<Fd> lock(const ContainerId& id) const;

 private:
  explicit Records(Fd directory) : directory_(std::move(directory)) {}
  Fd directory_;
};

}  // namespace bobbin::helper
