// CRIU cannot restore a copy of an arbitrary host's mounts. So a movable container gets a tmpfs root, and
// on it a few non-recursive binds, which a restore can point at the same things on another node.
#include <sys/mount.h>
#include <sys/sendfile.h>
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

Result<> bind(const Fd& source, const Fd& target, uint64_t restrictions) {
  const Fd tree =
      TRY(own(open_tree(source.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH), "open_tree"));
  mount_attr attributes{.attr_set = restrictions | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
  TRY(check(mount_setattr(tree.get(), "", AT_EMPTY_PATH, &attributes, sizeof attributes), "mount_setattr"));
  return check(
      move_mount(tree.get(), "", target.get(), "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
      "move_mount");
}

Result<> add_system_path(const Fd& root, const std::string& path) {
  std::array<char, PATH_MAX + 1> target{};
  if (readlink(path.c_str(), target.data(), PATH_MAX) > 0 && split_path(path).parent == "/") {
    return check(symlinkat(target.data(), root.get(), path.substr(1).c_str()), "symlink");
  }
  auto source = open_path(path, O_PATH | O_DIRECTORY);
  if (failed_with(source, ENOENT)) return {};
  return bind(TRY(std::move(source)), TRY(mount_point(root, path)), MOUNT_ATTR_RDONLY);
}

// Runs as the user. The last step is into the directory itself, which proves that the user may enter it.
Result<Fd> open_source(const Bind& wanted) {
  for (size_t end = 0; wanted.mode != 0 && end != std::string::npos;) {
    end = wanted.source.find('/', end + 1);
    mkdir(wanted.source.substr(0, end).c_str(), end == std::string::npos ? wanted.mode & 0755 : 0750);
  }
  return open_path(wanted.source + "/.", O_PATH | O_DIRECTORY);
}

Result<> add_bind(const Fd& root, const Account& user, const Bind& wanted) {
  const Fd source = TRY(acting_as(user, [&] { return open_source(wanted); }));
  return bind(source, TRY(mount_point(root, wanted.target)), 0);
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

// A checkpoint then carries its own init, and outlives an upgrade of Bobbin.
Result<Fd> copy_init(const Fd& root, const Fd& init) {
  const Fd directory = TRY(mount_point(root, "bobbin"));
  const Fd copy = TRY(open_beneath(directory, "init", O_WRONLY | O_CREAT | O_EXCL, 0755));
  const off_t size = TRY(init.status()).st_size;
  for (off_t offset = 0; offset < size;) {
    if (sendfile(copy.get(), init.get(), &offset, size - offset) <= 0)
      return fail_with_errno(errno, "copy the init");
  }
  return open_beneath(directory, "init", O_PATH);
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
  Fd program = TRY(copy_init(root, init));
  for (const char* path : kSystemPaths) TRY(context(add_system_path(root, path), "bind ", path));
  for (const Bind& wanted : binds)
    TRY(context(add_bind(root, user.account(), wanted), "bind ", printable(wanted.source), " at ",
                printable(wanted.target)));
  TRY(enter_root(root));
  return program;
}

}  // namespace bobbin::helper
