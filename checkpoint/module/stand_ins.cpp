// Two things here depend on how CRIU works inside. If either changes, the restore fails before a file is
// opened.
#include "checkpoint/module/stand_ins.h"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <unistd.h>

#include <functional>

#include "checkpoint/module/given_files.h"
#include "common/directory.h"
#include "common/process.h"
#include "common/socket.h"
#include "helper/shared/mounts.h"

namespace bobbin::helper {
namespace {

constexpr size_t kMaxMountTableBytes = 64 << 20;
constexpr unsigned long kFollowsNoLink = 0x2000;  // ST_NOSYMFOLLOW

Result<> change_mount(const Fd& mount, uint64_t set, uint64_t clear, unsigned flags = 0) {
  mount_attr attributes{.attr_set = set, .attr_clr = clear};
  return check(
      syscall(SYS_mount_setattr, mount.get(), "", AT_EMPTY_PATH | flags, &attributes, sizeof attributes),
      "mount_setattr");
}

Result<Fd> mounts_of(const std::string& process) {
  return own(open(text("/proc/", process, "/ns/mnt").c_str(), O_RDONLY | O_CLOEXEC),
             "open a mount namespace");
}

// It does not come back when `work` fails, since the restore then ends.
Result<> within(const Fd& mounts, const std::function<Result<>()>& work) {
  const Fd home = TRY(mounts_of("self"));
  TRY(check(setns(mounts.get(), CLONE_NEWNS), "enter the container's mounts"));
  TRY(work());
  return check(setns(home.get(), CLONE_NEWNS), "leave the container's mounts");
}

// CRIU keeps descriptors queued on a socket of this name, one to a byte, and only ever peeks at them.
Result<Fd> store_of(pid_t criu) {
  const Fd process = TRY(open_pidfd(criu));
  for (const DirectoryEntry& entry :
       TRY(read_directory(TRY(open_path(text("/proc/", criu, "/fd"), kDirectory))))) {
    Fd copy = copy_descriptor(process, entry.name).value_or(Fd());
    sockaddr_un name{};
    socklen_t size = sizeof name - 1;
    if (getsockname(copy.get(), reinterpret_cast<sockaddr*>(&name), &size) == 0 &&
        std::string_view(&name.sun_path[1]).starts_with("/criu-fdstore-"))
      return copy;
  }
  return fail("this CRIU keeps no store of descriptors");
}

// No process is in the job's mount namespace yet.
Result<Fd> find_jobs_mounts(pid_t criu) {
  const Fd store = TRY(store_of(criu));
  std::vector<Fd> found;
  std::array<char, 1> byte{};
  for (int offset = 0; setsockopt(store.get(), SOL_SOCKET, SO_PEEK_OFF, &offset, sizeof offset) == 0;
       ++offset) {
    auto stored = receive_bytes(store, byte, MSG_PEEK | MSG_DONTWAIT);
    if (!stored || stored->descriptors.empty()) break;
    if (ioctl(stored->descriptors[0].get(), NS_GET_NSTYPE) == CLONE_NEWNS)
      found.push_back(std::move(stored->descriptors[0]));
  }
  if (found.size() != 1)
    return fail("CRIU has made ", found.size(), " mount namespaces, where one is expected");
  return std::move(found[0]);
}

}  // namespace

Result<> StandIns::replace(pid_t criu, pid_t init, const std::vector<std::string>& targets) {
  mounts_ = TRY(find_jobs_mounts(criu));
  const std::string table = TRY(read_path(text("/proc/", init, "/mountinfo"), kMaxMountTableBytes));
  std::vector<Replaced> replaced;
  TRY(within(mounts_, [&] {
    return replace_for_job(targets).map([&](std::vector<Replaced> made) { replaced = std::move(made); });
  }));
  return within(TRY(mounts_of(text(init))), [&] { return replace_for_criu(table, replaced); });
}

// A stand-in goes with the one above it. A path that only the origin had stays an empty directory.
Result<std::vector<StandIns::Replaced>> StandIns::replace_for_job(const std::vector<std::string>& targets) {
  root_ = TRY(open_path("/", kDirectory));
  shared_memory_ = TRY(open_path("/dev/shm", kDirectory));
  std::vector<Replaced> replaced;
  for (const std::string& target : targets)
    replaced.push_back({TRY(TRY(open_path(target, O_PATH)).status()).st_ino});
  for (const std::string& target : targets) {
    if (umount2(target.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW) < 0 && errno != EINVAL)
      return fail_with_errno(errno, "unmount the stand-in for ", printable(target));
  }
  TRY(attach_trees(root_, *user_, trees_));
  TRY(change_mount(shared_memory_, MOUNT_ATTR_NOSYMFOLLOW, 0));
  for (const Tree& tree : trees_) {
    struct statvfs before {};
    TRY(check(fstatvfs(tree.mount.get(), &before), "statvfs"));
    const bool stays = TRY(is_users(tree.mount, *user_)) || (before.f_flag & ST_RDONLY) != 0;
    const uint64_t links =
        tree.is_system || (before.f_flag & kFollowsNoLink) != 0 ? 0 : MOUNT_ATTR_NOSYMFOLLOW;
    added_.push_back(links | (stays ? 0 : MOUNT_ATTR_RDONLY));
    TRY(change_mount(tree.mount, added_.back(), 0));
  }
  for (size_t index = 0; index < targets.size(); ++index)
    replaced[index].copy = Fd(
        static_cast<int>(syscall(SYS_open_tree, AT_FDCWD, targets[index].c_str(),
                                 OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_SYMLINK_NOFOLLOW)));
  return replaced;
}

// CRIU makes a job's deleted files again through copies of its mounts, side by side in a directory of its
// own.
Result<> StandIns::replace_for_criu(const std::string& mount_table,
                                    const std::vector<Replaced>& replaced) const {
  const dev_t device = TRY(root_.status()).st_dev;
  std::string yard;
  for (const std::string& line : split(mount_table, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() < 5 || fields[2] != text(major(device), ":", minor(device)) ||
        !split_path(fields[4]).name.starts_with("mnt-"))
      continue;
    yard = split_path(fields[4]).parent;
    const Fd point = TRY(open_path(fields[4], O_PATH));
    for (const Replaced& each : replaced) {
      if (each.copy && each.stand_in == TRY(point.status()).st_ino) TRY(attach(each.copy, point));
    }
  }
  if (yard.empty()) return fail("this CRIU keeps its copies of the mounts elsewhere");
  return change_mount(TRY(open_path(yard, O_PATH)), MOUNT_ATTR_NOSYMFOLLOW, 0, AT_RECURSIVE);
}

Result<> StandIns::lift_restrictions() const {
  return within(mounts_, [this]() -> Result<> {
    for (size_t index = 0; index < added_.size(); ++index)
      TRY(change_mount(trees_[index].mount, 0, added_[index]));
    return change_mount(shared_memory_, 0, MOUNT_ATTR_NOSYMFOLLOW);
  });
}

}  // namespace bobbin::helper
