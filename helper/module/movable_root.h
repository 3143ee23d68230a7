// The steps of a movable container's root. A launch takes them at once, and a restore at CRIU's pace.
#pragma once

#include "helper/shared/mounts.h"

namespace bobbin::helper {

constexpr const char* kMovableInit = "bobbin/init";

// Where systemd's look-ups, SSSD, nslcd and winbind listen. A container sees these, read-only.
inline constexpr std::array kNameServices = {
    "/run/systemd/resolve", "/run/systemd/userdb", "/var/lib/sss",           "/run/nslcd",
    "/var/run/nslcd",       "/run/samba/winbindd", "/var/run/samba/winbindd"};

// Makes `dev` in a tmpfs of root's, with the usual devices and links; then mounts its `shm` and `pts`.
Result<> add_devices(const Fd& root);
Result<> mount_in_devices(const Fd& root);
// Leaves none of the host's mounts in the namespace.
Result<> enter_root(const Fd& root);

// Copies the init to `init` in the directory, and opens the copy.
Result<Fd> copy_init(const Fd& directory, const Fd& init);

// Call it in a new mount namespace. The root has its devices, links and init, and nothing mounted on it.
Result<Fd> make_movable_root(const Fd& init);

// Call it among the host's mounts. The system's paths come first, and then those of movable.mounts.
// An automounter is asked first for whichever of the `needed` paths lie beneath those.
Result<std::vector<Tree>> clone_trees(const Account& user, const std::vector<Bind>& binds,
                                      const std::vector<std::string>& needed);

// Call it inside the new root.
Result<> attach_trees(const Fd& root, const Account& user, const std::vector<Tree>& trees);

// A new root, built from a short list. Returns the init program, copied into it.
Result<Fd> mount_movable(const PermittedUser& user, const std::vector<Bind>& binds, const Fd& init);

}  // namespace bobbin::helper
