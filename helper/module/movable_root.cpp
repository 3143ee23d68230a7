// CRIU cannot restore a copy of an arbitrary host's mounts. So a movable container gets a tmpfs root, and
// on it binds of one mount each, which a restore can point at the same things on another node.
#include "helper/module/movable_root.h"

#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <climits>
#include <set>

#include "common/mount_table.h"
#include "common/paths.h"
#include "helper/shared/mounts.h"

namespace bobbin::helper {
namespace {

// Read-only, where the host has them. A runtime sizes itself from its cgroup.
constexpr std::array kSystemPaths = {"/usr", "/etc",   "/opt",   "/bin", "/sbin",
                                     "/lib", "/lib32", "/lib64", "/sys", "/sys/fs/cgroup"};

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
                                         {"dev/ptmx", "pts/ptmx"},
                                         {"dev/stdin", "/proc/self/fd/0"},
                                         {"dev/stdout", "/proc/self/fd/1"},
                                         {"dev/stderr", "/proc/self/fd/2"}}};

// Never crosses into a bind or follows a link, so root makes directories only in its own tmpfs.
Result<Fd> mount_point(const Fd& root, const std::string& target) { return make_beneath(root, target, 0755); }

// The host's own, if `path` is a symlink in its root.
Result<std::optional<std::string>> link_at(const std::string& path) {
  std::array<char, PATH_MAX + 1> target{};
  if (split_path(path).parent != "/") return std::nullopt;
  if (readlink(path.c_str(), target.data(), PATH_MAX) > 0) return target.data();
  if (errno == EINVAL || errno == ENOENT) return std::nullopt;
  return fail_with_errno(errno, "read link ", path);
}

Result<> add_fixtures(const Fd& root) {
  for (const char* path : {"proc", "var"}) TRY(mount_point(root, path));
  TRY(add_devices(root));
  TRY(check(symlinkat("/tmp", root.get(), "var/tmp"), "make var/tmp"));
  for (const char* path : kSystemPaths) {
    if (const auto target = TRY(link_at(path)))
      TRY(check(symlinkat(target->c_str(), root.get(), path + 1), "make ", path));
  }
  return {};
}

using Mounts = std::vector<MountEntry>;

// The way from a directory to each mount beneath it, the nearest first. An automounter would wait in vain for
// a mount that never reaches the container.
std::set<std::string> ways_to_mounts(const Mounts& mounts, const std::string& directory) {
  std::set<std::string> ways;
  for (const MountEntry& each : mounts) {
    if (each.is_within(directory) && each.path != directory && each.type != "autofs")
      ways.insert(each.path.substr(directory == "/" ? 0 : directory.size()));
  }
  return ways;
}

// It is hidden, no directory, not for this user, or its server has gone.
template <class T>
bool is_out_of_reach(const Result<T>& opened) {
  return !opened && (opened.error().cause == Cause::kDenied ||
                     contains(std::array{ENOENT, ENOTDIR, EACCES, ENOTCONN, ESTALE}, opened.error().number));
}

Result<> add_system_path(const std::string& path, const Mounts& mounts, std::vector<Tree>& trees) {
  const auto source = open_path(path, O_PATH | O_DIRECTORY);
  if (TRY(link_at(path)) || failed_with(source, ENOENT)) return {};
  if (!source) return Failure(source.error());
  trees.push_back({path, TRY(context(clone_mount(*source, MOUNT_ATTR_RDONLY), "bind ", path)), true});
  if (path == "/sys") return {};
  for (const std::string& way : ways_to_mounts(mounts, path)) {
    auto inner = open_path(path + way, O_PATH | O_DIRECTORY);
    if (!is_out_of_reach(inner))
      trees.push_back({path + way, TRY(clone_mount(TRY(std::move(inner)), MOUNT_ATTR_RDONLY)), true});
  }
  return {};
}

// It takes the place of those that it would hide. A mount beneath it is left out if the user may not have it,
// or its disk has failed.
Result<> add_bind(const Account& user, const Bind& bind, const Mounts& mounts, std::vector<Tree>& trees) {
  const std::string target = "/" + join(path_names(bind.target), "/");
  auto top = TRY(clone_binds(user, {{bind.source, target, bind.mode}}));
  std::erase_if(trees, [&](const Tree& each) { return (each.target + "/").starts_with(target + "/"); });
  trees.push_back(std::move(top.front()));
  const std::string source = TRY(path_of(TRY(reach(user, bind.source, 0))));
  for (const std::string& way : ways_to_mounts(mounts, source)) {
    auto inner = clone_binds(user, {{source + way, target + way}});
    if (!is_out_of_reach(inner) && !failed_with(inner, EIO))
      trees.push_back(std::move(TRY(std::move(inner)).front()));
  }
  return {};
}

}  // namespace

Result<> add_devices(const Fd& root) {
  for (const char* path : {"dev/pts", "dev/shm"}) TRY(mount_point(root, path));
  for (const Device& device : kDevices)
    TRY(check(mknodat(root.get(), device.path, S_IFCHR | 0666, makedev(device.major, device.minor)), "make ",
              device.path));
  for (const Link& link : kLinks)
    TRY(check(symlinkat(link.target, root.get(), link.path), "make ", link.path));
  return {};
}

Result<> mount_in_devices(const Fd& root) {
  TRY(mount_on(TRY(mount_point(root, "dev/shm")), "tmpfs", "nosuid,nodev,mode=1777"));
  return mount_on(TRY(mount_point(root, "dev/pts")), "devpts",
                  "nosuid,noexec,newinstance,ptmxmode=666,mode=600,max=1024");
}

Result<> enter_root(const Fd& root) {
  TRY(check(fchdir(root.get()), "enter the new root"));
  TRY(check(syscall(SYS_pivot_root, ".", "."), "pivot_root"));
  return check(umount2(".", MNT_DETACH), "detach the host's mounts");
}

Result<Fd> copy_init(const Fd& directory, const Fd& init) {
  const Fd copy = TRY(open_beneath(directory, "init", O_WRONLY | O_CREAT | O_EXCL, 0755));
  const off_t size = TRY(init.status()).st_size;
  for (off_t offset = 0; offset < size;) {
    if (sendfile(copy.get(), init.get(), &offset, size - offset) <= 0)
      return fail_with_errno(errno, "copy the init");
  }
  return open_beneath(directory, "init", O_PATH);
}

// In this namespace only, the new root covers the helper's own directory, which is sure to exist.
Result<Fd> make_movable_root(const Fd& init) {
  TRY(set_propagation(MS_PRIVATE));
  TRY(mount_on(TRY(open_path(paths::helper_directory(), kDirectory)), "tmpfs", "nosuid,mode=755,size=16m"));
  Fd root = TRY(open_path(paths::helper_directory(), kDirectory));
  TRY(add_fixtures(root));
  // A checkpoint then carries its own init, and outlives an upgrade of Bobbin.
  TRY(copy_init(TRY(mount_point(root, "bobbin")), init));
  return root;
}

Result<std::vector<Tree>> clone_trees(const Account& user, const std::vector<Bind>& binds,
                                      const std::vector<std::string>& needed) {
  const std::vector<std::string> listed = TRY(TRY(Config::load()).movable_mounts());
  for (const std::string& path : needed) {
    if (std::ranges::any_of(listed, [&](const std::string& each) { return path.starts_with(each); }))
      (void)reach(user, path, 0);
  }
  const Mounts mounts = TRY(read_mount_table());
  std::vector<Tree> trees;
  for (const char* path : kSystemPaths) TRY(add_system_path(path, mounts, trees));
  for (const char* path : kNameServices) TRY(add_system_path(path, mounts, trees));
  for (const std::string& path : listed) {
    if (!is_out_of_reach(reach(user, path, 0))) TRY(add_bind(user, {path, path}, mounts, trees));
  }
  for (const Bind& each : binds) TRY(add_bind(user, each, mounts, trees));
  return trees;
}

// A target beneath another bind, such as /tmp or /opt, is the user's to make.
Result<> attach_trees(const Fd& root, const Account& user, const std::vector<Tree>& trees) {
  for (const Tree& each : trees) {
    auto target = mount_point(root, each.target);
    if (failed_with(target, EXDEV) || failed_with(target, ELOOP) || failed_with(target, ENOTDIR))
      target = reach(user, each.target, 0750);
    TRY(context(target.and_then([&](const Fd& point) { return attach(each.mount, point); }), "bind at ",
                printable(each.target)));
  }
  return {};
}

Result<Fd> mount_movable(const PermittedUser& user, const std::vector<Bind>& binds, const Fd& init) {
  const auto trees = TRY(clone_trees(user.account(), binds, {user.account().home}));
  const Fd root = TRY(make_movable_root(init));
  Fd program = TRY(open_beneath(root, kMovableInit, O_PATH));
  TRY(mount_on(TRY(mount_point(root, "proc")), "proc", "nosuid,nodev,noexec"));
  TRY(mount_in_devices(root));
  TRY(enter_root(root));
  TRY(attach_trees(root, user.account(), trees));
  return program;
}

}  // namespace bobbin::helper
