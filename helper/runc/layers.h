// A root made of squashfs layers. It is all in the container's own mount namespace, so it goes with the
// container.
#pragma once

#include "helper/shared/mounts.h"

namespace bobbin::helper {

constexpr size_t kMaxLayers = 128;

// A read-only loop device, which the kernel frees when its last descriptor and mount have gone.
Result<Fd> attach_loop(const Fd& file);

struct HostMount {
  Tree tree;
  bool is_directory = true;
};

// Call it in a new mount namespace. `loops` has the lowest layer first.
Result<> enter_layers(const Account& user, const std::vector<Fd>& loops,
                      const std::vector<HostMount>& mounts);

}  // namespace bobbin::helper
