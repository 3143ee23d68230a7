// Mounting. Those from set_propagation on are for a new mount namespace.
#pragma once

#include <sys/mount.h>
#include <sys/syscall.h>
// It has the newer calls' types, which glibc gained only in 2.36. It must come second.
#include <linux/mount.h>

#include "common/core_operations.h"
#include "common/fd.h"
#include "helper/shared/users.h"

namespace bobbin::helper {

// A mount that is not yet attached anywhere.
struct Tree {
  std::string target;
  Fd mount;
  bool is_system = false;
};

// Mounts a new file system on an open directory. `options` are as in fstab.
Result<> mount_on(const Fd& directory, const char* type, const std::string& options);

// With no link in it.
Result<std::string> path_of(const Fd& file);

// A bind that is not yet attached: private, nosuid and nodev, and with these MOUNT_ATTR_ flags. `depth` is 0
// or AT_RECURSIVE.
Result<Fd> clone_mount(const Fd& source, uint64_t restrictions, unsigned depth = 0);

// Puts a tree from open_tree on an open directory or file.
Result<> attach(const Fd& tree, const Fd& target);

// Changes how mounts spread to and from the host, for the whole table.
Result<> set_propagation(unsigned long flag);

// Opens a directory as the user, who also makes it if `make_with_mode` is not zero.
Result<Fd> reach(const Account& user, const std::string& path, uint32_t make_with_mode);
Result<std::vector<Tree>> clone_binds(const Account& user, const std::vector<Bind>& binds,
                                      unsigned depth = 0);

// Each puts a directory on /tmp that the container shares only with the rest of its YARN application. The
// first is for SELinux, which gives one to jobs at Hadoop's level too.
Result<> mount_own_tmp(const ContainerId& id, const Service& service);
Result<> mount_users_tmp(const ContainerId& id, const Service& service, const PermittedUser& user);

// The user's Kerberos tickets, in their default file in /tmp. Empty if there is none.
std::string read_ticket_cache(const Account& user);
Result<> write_ticket_cache(const Account& user, const std::string& tickets);

// The host's files and these trees, with its own /dev/shm, and a /proc for the new PID namespace.
Result<> mount_standard(const Account& user, const std::vector<Tree>& shared);

}  // namespace bobbin::helper
