// The steps of a movable container's root. A launch takes them at once, and a restore at CRIU's pace.
#pragma once

#include "helper/shared/mounts.h"

namespace bobbin::helper {

constexpr const char* kMovableInit = "bobbin/init";

// What a container sees of the host, read-only, where the host has it.
std::vector<std::string> system_paths();

// Copies the init to `init` in the directory, and opens the copy.
Result<Fd> copy_init(const Fd& directory, const Fd& init);

// Call it in a new mount namespace. The root has its devices, links and init, and nothing mounted on it.
Result<Fd> make_movable_root(const Fd& init);

// Call it among the host's mounts. The system's paths come first.
Result<std::vector<Tree>> clone_trees(const Account& user, const std::vector<Bind>& binds);

// Call it inside the new root.
Result<> attach_trees(const Fd& root, const Account& user, const std::vector<Tree>& trees);

// A new root, built from a short list. Returns the init program, copied into it.
Result<Fd> mount_movable(const PermittedUser& user, const std::vector<Bind>& binds, const Fd& init);

}  // namespace bobbin::helper
