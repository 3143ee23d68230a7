// The links from a work directory to its resources. The job may have put anything in their way, so no
// symlink is followed, and nothing but Bobbin's own link is ever replaced.
#pragma once

#include "common/fd.h"

namespace bobbin {

constexpr const char* kDraftLink = ".bobbin-link";

struct Link {
  std::string name;     // beneath the work directory
  std::string target;   // in a swap, empty to remove the link
  std::string aside;    // where a swap moves a file of the job's that has the name; empty to leave that be
  std::string restore;  // a file that an earlier swap moved aside, and that comes back if it is there
  std::string present;  // the target of Bobbin's link that has the name now, if there is one
  BOBBIN_FIELDS(name, target, aside, restore, present)
};

// False if the name is taken by anything but this very link.
Result<bool> add_link(const Fd& work_dir, const Link& link);

// The name is never missing, and doing it twice is doing it once.
Result<> swap_link(const Fd& work_dir, const Link& link);

}  // namespace bobbin
