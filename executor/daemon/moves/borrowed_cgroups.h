// A NodeManager makes its containers' cgroups once, and does not make them again when it recovers after a
// boot.
#pragma once

#include "executor/daemon/state/container.h"

namespace bobbin::daemon {

std::vector<CgroupSetting> read_borrowed_cgroups(const Container& container);
// Makes those that are gone, as they were at the checkpoint.
Result<> remake_borrowed_cgroups(const Container& container);

}  // namespace bobbin::daemon
