// The files that CRIU does not open again by itself, but is given, through --external and --inherit-fd:
// - one that is open for writing on a mount that is not the user's, where CRIU may not write;
// - one that has lost its name there, as a library does in an upgrade. The checkpoint carries its bytes;
// - in a checkpoint for a file, each of the system's, in case it has changed by the restore.
#pragma once

#include "checkpoint/module/held_files.h"
#include "helper/shared/mounts.h"

namespace bobbin::helper {

struct GivenFile {
  std::string key;   // CRIU's name for it
  std::string path;  // empty if it has none
  bool is_written = false;
  bool is_carried = false;  // in the round, in a file that has the key for its name
  uint32_t mode = 0;
  int64_t size = 0;
  int64_t modified = 0;
  BOBBIN_FIELDS(key, path, is_written, is_carried, mode, size, modified)
};

struct FilePlan {
  std::vector<GivenFile> given;
  bool needs_links = false;  // of CRIU's, in /dev/shm, for a file that is open under a name that is gone
};

// Copies what is to be carried into the round. What no restore could bring back is refused.
Result<FilePlan> plan_files(const Job& job, const Account& user, bool carry_system, const Fd& round);

// CRIU opens a given file through its link in /proc, with the job's own flags, so O_NOFOLLOW must go from
// those.
Result<> let_given_files_be_followed(const Fd& round);

// Whether a restore lets CRIU write on the mount that has this root.
Result<bool> is_users(const Fd& mount, const Account& user);

// A descriptor for each. `trees` will be the job's, and `copies` are the same again, which stay writable.
Result<std::vector<Fd>> open_given(const std::vector<GivenFile>& files, const Fd& round, const Account& user,
                                   const std::vector<Tree>& trees, const std::vector<Tree>& copies);

}  // namespace bobbin::helper
