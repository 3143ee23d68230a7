// The links from a work directory to its resources. The job may have put anything in their way, so no
// symlink is followed, and nothing but Bobbin's own link is ever replaced.
#pragma once

#include "common/fd.h"
#include "executor/job/link.h"

namespace bobbin {

// False if the name is taken by anything but this very link.
Result<bool> add_link(const Fd& work_dir, const Link& link);

// The name is never missing, and doing it twice is doing it once.
Result<> swap_link(const Fd& work_dir, const Link& link);

}  // namespace bobbin
