// CRIU cannot restore a copy of an arbitrary host's mounts. So a movable container gets a tmpfs root, and
// on it a few non-recursive binds, which a restore can point at the same things on another node.
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <climits>

#include "common/paths.h"
#include "helper/mounts.h"
#include "helper/privilege.h"

namespace bobbin::helper {
namespace {

// Read-only, where the host has them. The last two let name and user look-ups reach systemd-resolved and
// SSSD.
constexpr std::array kSystemPaths = {"/usr",        "/etc",   "/opt",   "/bin", "/sbin",
                                     "/lib",        "/lib32", "/lib64", "/sys", "/run/systemd/resolve",
                                     "/var/lib/sss"};

struct Device {
  const char* path;
  unsigned major;
  unsigned minor;
};
constexpr std::array<Device, 6> kDevices = {{{"dev/null", 1, 3},
                                             {"dev/zero", 1, 5},
                                             {"dev/full", 1, 7},
                                             {"dev/random", 1, 8},
                                             {"dev/urandom", 1, 9},
                                             {"dev/tty", 5, 0}}};

struct Link {
  const char* path;
  const char* target;
};
constexpr std::array<Link, 5> kLinks = {{{"dev/fd", "/proc/self/fd"},
                                         {"dev/stdin", "/proc/self/fd/0"},
                                         {"dev/stdout", "/proc/self/fd/1"},
                                         {"dev/stderr", "/proc/self/fd/2"},
                                         {"var/tmp", "/tmp"}}};

// Never crosses into a bind or follows a link, so root makes directories only in its own tmpfs.
Result<Fd> mount_point(const Fd& root, const std::string& target) { return make_beneath(root, target, 0755); }

Result<Fd> clone_mount(const Fd& source, uint64_t restrictions) {
  Fd tree =
      TRY(own(open_tree(source.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH), "open_tree"));
  mount_attr attributes{.attr_set = restrictions | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
  TRY(check(mount_setattr(tree.get(), "", AT_EMPTY_PATH, &attributes, sizeof attributes), "mount_setattr"));
  return tree;
}

Result<> add_system_path(const Fd& root, const std::string& path) {
  std::array<char, PATH_MAX + 1> target{};
  if (readlink(path.c_str(), target.data(), PATH_MAX) > 0 && split_path(path).parent == "/") {
    return check(symlinkat(target.data(), root.get(), path.substr(1).c_str()), "symlink");
  }
  auto source = open_path(path, O_PATH | O_DIRECTORY);
  if (failed_with(source, ENOENT)) return {};
  return attach(TRY(clone_mount(TRY(std::move(source)), MOUNT_ATTR_RDONLY)), TRY(mount_point(root, path)));
}

// Runs as the user. The last step is into the directory itself, which proves that the user may enter it.
Result<Fd> reach(const std::string& path, uint32_t make_with_mode) {
  for (size_t end = 0; make_with_mode != 0 && end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), end == std::string::npos ? make_with_mode & 0755 : 0750);
  }
  return open_path(path + "/.", O_PATH | O_DIRECTORY);
}

Result<Fd> clone_source(const Account& user, const Bind& wanted) {
  return clone_mount(TRY(acting_as(user, [&] { return reach(wanted.source, wanted.mode); })), 0);
}

// Call it inside the new root. A target beneath another bind, such as /tmp or /opt, is the user's to make.
Result<> attach_at_target(const Fd& root, const Account& user, const Bind& wanted, const Fd& tree) {
  auto target = mount_point(root, wanted.target);
  const bool elsewhere =
      failed_with(target, EXDEV) || failed_with(target, ELOOP) || failed_with(target, ENOTDIR);
  if (elsewhere) target = acting_as(user, [&] { return reach(wanted.target, 0750); });
  return attach(tree, TRY(std::move(target)));
}

Result<> add_fixtures(const Fd& root) {
  TRY(mount_on(TRY(mount_point(root, "proc")), "proc", "nosuid,nodev,noexec"));
  TRY(mount_on(TRY(mount_point(root, "dev/shm")), "tmpfs", "nosuid,nodev,mode=1777"));
  TRY(mount_point(root, "var"));
  for (const Device& device : kDevices)
    TRY(check(mknodat(root.get(), device.path, S_IFCHR | 0666, makedev(device.major, device.minor)), "make ",
              device.path));
  for (const Link& link : kLinks)
    TRY(check(symlinkat(link.target, root.get(), link.path), "make ", link.path));
  return {};
}

// In this namespace only, the new root covers the helper's own directory, which is sure to exist.
Result<Fd> make_root() {
  TRY(set_propagation(MS_PRIVATE));
  TRY(mount_on(TRY(open_path(paths::helper_directory(), kDirectory)), "tmpfs", "nosuid,mode=755,size=16m"));
  return open_path(paths::helper_directory(), kDirectory);
}

Result<> enter_root(const Fd& root) {
  TRY(check(fchdir(root.get()), "enter the new root"));
  TRY(check(syscall(SYS_pivot_root, ".", "."), "pivot_root"));
  return check(umount2(".", MNT_DETACH), "detach the host's mounts");
}

}  // namespace

Result<Fd> mount_movable(const PermittedUser& user, const std::vector<Bind>& binds, const Fd& init) {
  const Fd root = TRY(make_root());
  TRY(add_fixtures(root));
  // A checkpoint then carries its own init, and outlives an upgrade of Bobbin.
  Fd program = TRY(copy_init(TRY(mount_point(root, "bobbin")), init));
  for (const char* path : kSystemPaths) TRY(context(add_system_path(root, path), "bind ", path));
  std::vector<Fd> trees;
  trees.reserve(binds.size());
  for (const Bind& wanted : binds)
    trees.push_back(TRY(context(clone_source(user.account(), wanted), "bind ", printable(wanted.source))));
  TRY(enter_root(root));
  for (size_t index = 0; index < binds.size(); ++index)
    TRY(context(attach_at_target(root, user.account(), binds[index], trees[index]), "bind at ",
                printable(binds[index].target)));
  return program;
}

}  // namespace bobbin::helper
