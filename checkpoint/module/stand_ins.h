// CRIU works as root, and follows symlinks. So it is given only stand-ins from root's own tmpfs to mount, and
// the real binds take their place before it opens a file: with no symlink followed, and read-only unless they
// are the user's.
#pragma once

#include "helper/module/movable_root.h"

namespace bobbin::helper {

class StandIns {
 public:
  StandIns(const Account& user, std::vector<Tree> trees) : user_(&user), trees_(std::move(trees)) {}

  // For a CRIU that waits at checkpoint::kMounted, with `init` as the job's first process.
  Result<> replace(pid_t criu, pid_t init, const std::vector<std::string>& targets);
  // Makes the binds as they are after a launch.
  Result<> lift_restrictions() const;
  const Fd& root() const { return root_; }

 private:
  struct Replaced {
    ino_t stand_in = 0;
    Fd copy;  // of what has its place
  };

  Result<std::vector<Replaced>> replace_for_job(const std::vector<std::string>& targets);
  Result<> replace_for_criu(const std::string& mount_table, const std::vector<Replaced>& replaced) const;

  const Account* user_;
  std::vector<Tree> trees_;
  std::vector<uint64_t> added_;  // to each tree, the restrictions that it did not have
  Fd mounts_;                    // the job's namespace
  Fd root_;
  Fd shared_memory_;
};

}  // namespace bobbin::helper
