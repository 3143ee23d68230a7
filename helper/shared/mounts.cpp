#include "helper/shared/mounts.h"

#include <libmount.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <memory>

#include "common/labels.h"
#include "common/mount_table.h"
#include "common/paths.h"
#include "helper/shared/directories.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {
namespace {

Result<std::vector<MountEntry>> mounts_within(const Fd& directory) {
  const std::string path = TRY(path_of(directory));
  auto mounts = TRY(read_mount_table());
  std::erase_if(mounts, [&](const MountEntry& each) { return !each.is_within(path); });
  return mounts;
}

// What the kernel's own files allow can depend on who opened them, and in a restore root does. The host's
// /proc would also undo the job's PID namespace.
Result<Fd> clone_storage(const Fd& source, unsigned depth) {
  constexpr auto kKernels =
      std::to_array<std::pair<uint32_t, std::string_view>>({{PROC_SUPER_MAGIC, "proc"},
                                                            {SYSFS_MAGIC, "sysfs"},
                                                            {CGROUP_SUPER_MAGIC, "cgroup"},
                                                            {CGROUP2_SUPER_MAGIC, "cgroup2"},
                                                            {DEBUGFS_MAGIC, "debugfs"},
                                                            {TRACEFS_MAGIC, "tracefs"},
                                                            {SECURITYFS_MAGIC, "securityfs"},
                                                            {SELINUX_MAGIC, "selinuxfs"},
                                                            {BPF_FS_MAGIC, "bpf"}});
  struct statfs top {};
  TRY(check(fstatfs(source.get(), &top), "statfs"));
  const auto beneath = depth == 0 ? std::vector<MountEntry>() : TRY(mounts_within(source));
  for (const auto& [magic, type] : kKernels) {
    if (magic == static_cast<uint32_t>(top.f_type))
      return fail(Cause::kDenied, "it is one of the kernel's own file systems");
    if (const auto found = std::ranges::find(beneath, type, &MountEntry::type); found != beneath.end())
      return fail(Cause::kDenied, "it holds one of the kernel's own file systems, at ", quote(found->path));
  }
  return clone_mount(source, 0, depth);
}

constexpr size_t kMaxTicketBytes = 1 << 20;

std::string ticket_cache_of(const Account& user) { return text("/tmp/krb5cc_", user.uid); }

// It is made here if an earlier release set the node up.
Result<Fd> open_tmp_parent(const Service& service) {
  const std::string path = text(paths::kStateDirectory, "/", labels::kTmpDirectory);
  auto parent = open_path(path, O_PATH | O_DIRECTORY | O_NOFOLLOW);
  if (!failed_with(parent, ENOENT)) return parent;
  if (mkdir(path.c_str(), 0711) == 0)
    TRY(check(lchown(path.c_str(), service.account.uid, service.shared_group), "chown ", path));
  return context(open_path(path, O_PATH | O_DIRECTORY | O_NOFOLLOW), "run `bobbin setup`");
}

}  // namespace

Result<> mount_on(const Fd& directory, const char* type, const std::string& options) {
  unsigned long flags = 0;
  char* rest = nullptr;
  const bool parsed =
      mnt_optstr_get_flags(options.c_str(), &flags, mnt_get_builtin_optmap(MNT_LINUX_MAP)) == 0 &&
      mnt_split_optstr(options.c_str(), nullptr, nullptr, &rest, 0, 0) == 0;
  const std::unique_ptr<char, decltype(&std::free)> data(rest, std::free);
  if (!parsed) return fail("parse mount options ", options);
  TRY(check(fchdir(directory.get()), "enter the place for ", type));
  return check(mount(type, ".", type, flags, data.get()), "mount ", type);
}

Result<std::string> path_of(const Fd& file) {
  std::array<char, PATH_MAX + 1> path{};
  TRY(check(readlink(text("/proc/self/fd/", file.get()).c_str(), path.data(), PATH_MAX), "resolve a path"));
  return path.data();
}

Result<Fd> clone_mount(const Fd& source, uint64_t restrictions, unsigned depth) {
  Fd tree = TRY(own(
      syscall(SYS_open_tree, source.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | depth),
      "open_tree"));
  mount_attr attributes{.attr_set = restrictions | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
                        .propagation = MS_PRIVATE};
  TRY(check(syscall(SYS_mount_setattr, tree.get(), "", AT_EMPTY_PATH | depth, &attributes, sizeof attributes),
            "mount_setattr"));
  return tree;
}

Result<> attach(const Fd& tree, const Fd& target) {
  return check(syscall(SYS_move_mount, tree.get(), "", target.get(), "",
                       MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
               "move_mount");
}

Result<> set_propagation(unsigned long flag) {
  return check(mount(nullptr, "/", nullptr, MS_REC | flag, nullptr),
               "keep the container's mounts from the host");
}

// A job may run setuid programs, which trust /tmp to be root's and sticky. The service account owns the
// parent, so that is judged on the open directory.
Result<> mount_own_tmp(const ContainerId& id, const Service& service) {
  const Fd parent = TRY(open_tmp_parent(service));
  const std::string scope = labels::scope_of(id.str());
  TRY(labels::make_directory(parent.get(), scope, 01777, scope));
  const Fd tmp = TRY(open_beneath(parent, scope, O_PATH | O_DIRECTORY));
  const struct stat status = TRY(tmp.status());
  if (status.st_uid != 0 || (status.st_mode & 01777) != 01777)
    return fail(scope, " is not root's and sticky");
  return attach(TRY(clone_mount(tmp, 0)), TRY(open_path("/tmp", O_PATH | O_DIRECTORY)));
}

// Under no_new_privs it can be the user's own, and so closed to others.
Result<> mount_users_tmp(const ContainerId& id, const Service& service, const PermittedUser& user) {
  TRY(open_tmp_parent(service));
  const std::string path =
      text(paths::kStateDirectory, "/", labels::kTmpDirectory, "/", labels::scope_of(id.str()));
  TRY(give_directories(service, user, {{path}}));
  return attach(TRY(clone_storage(TRY(reach(user.account(), path, 0)), 0)),
                TRY(open_path("/tmp", O_PATH | O_DIRECTORY)));
}

// The last step is into the directory itself, which proves that the user may enter it.
Result<Fd> reach(const Account& user, const std::string& path, uint32_t make_with_mode) {
  if (!path.starts_with('/')) return fail(Cause::kInvalid, "not an absolute path");
  return acting_as(user, [&] {
    for (size_t end = 0; make_with_mode != 0 && end != std::string::npos;) {
      end = path.find('/', end + 1);
      mkdir(path.substr(0, end).c_str(), end == std::string::npos ? make_with_mode & 0755 : 0750);
    }
    return open_path(path + "/.", O_PATH | O_DIRECTORY);
  });
}

Result<std::vector<Tree>> clone_binds(const Account& user, const std::vector<Bind>& binds, unsigned depth) {
  std::vector<Tree> trees;
  for (const Bind& wanted : binds) {
    Fd tree = TRY(context(reach(user, wanted.source, wanted.mode).and_then([&](const Fd& source) {
      return clone_storage(source, depth);
    }),
                          "bind ", printable(wanted.source)));
    trees.push_back({wanted.target, std::move(tree)});
  }
  return trees;
}

std::string read_ticket_cache(const Account& user) {
  const auto file = acting_as(
      user, [&] { return open_path(ticket_cache_of(user), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY); });
  const auto status = file.and_then(&Fd::status);
  return status && S_ISREG(status->st_mode) && status->st_uid == user.uid
             ? read_all(*file, kMaxTicketBytes).value_or("")
             : "";
}

Result<> write_ticket_cache(const Account& user, const std::string& tickets) {
  const Fd file = TRY(acting_as(user, [&] {
    unlink(ticket_cache_of(user).c_str());
    return open_path(ticket_cache_of(user), O_WRONLY | O_CREAT | O_EXCL, 0600);
  }));
  return write_all(file.get(), tickets);
}

// Nothing of root's is opened once the user's trees are attached.
Result<> mount_standard(const Account& user, const std::vector<Tree>& shared) {
  TRY(mount_on(TRY(open_path("/proc", kDirectory)), "proc", "nosuid,nodev,noexec"));
  if (auto memory = open_path("/dev/shm", kDirectory); !failed_with(memory, ENOENT))
    TRY(mount_on(TRY(std::move(memory)), "tmpfs", "nosuid,nodev,mode=1777"));
  for (const Tree& each : shared) {
    TRY(context(
        reach(user, each.target, 0750).and_then([&](const Fd& point) { return attach(each.mount, point); }),
        "bind at ", printable(each.target)));
  }
  return {};
}

}  // namespace bobbin::helper
