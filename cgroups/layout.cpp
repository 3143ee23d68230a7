#include "cgroups/layout.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>

#include "common/mount_table.h"

namespace bobbin::cgroups {
namespace {

// A mount that the table lists may be hidden beneath a later one. One that only could not be asked is not
// passed over, since jobs would then be left outside it.
Result<bool> is_filesystem(const std::string& path, long magic) {
  struct statfs filesystem {};
  if (statfs(path.c_str(), &filesystem) == 0) return filesystem.f_type == magic;
  if (errno == ENOENT || errno == ENOTDIR || errno == EACCES) return false;
  return fail_with_errno(errno, "statfs ", path);
}

Result<std::vector<MountEntry>> cgroup_mounts() {
  std::vector<MountEntry> mounts;
  for (MountEntry& each : TRY(read_mount_table())) {
    if (each.type != "cgroup" && each.type != "cgroup2") continue;
    if (TRY(is_filesystem(each.path, each.type == "cgroup" ? CGROUP_SUPER_MAGIC : CGROUP2_SUPER_MAGIC)))
      mounts.push_back(std::move(each));
  }
  return mounts;
}

// A v1 mount's options name its controllers. One with none is left alone, and so is a second mount of a
// hierarchy.
Result<> add_v1_hierarchy(Layout& layout, const MountEntry& mount) {
  const std::string known = TRY(read_path("/proc/cgroups", 64 << 10));
  std::vector<std::string> controllers;
  for (const std::string& name : mount.options) {
    const bool taken = std::ranges::any_of(layout, [&](const Hierarchy& each) { return each.has(name); });
    if ((keyed_line(known, name) || name == kSystemds) && !taken) controllers.push_back(name);
  }
  if (controllers.empty()) return {};
  Fd root = TRY(open_path(mount.path, kDirectory));
  layout.push_back({mount.path, Version::kV1, std::move(controllers), std::move(root)});
  return {};
}

Result<Layout> find_hierarchies() {
  const auto mounts = TRY(cgroup_mounts());
  const auto unified = std::ranges::find(mounts, "cgroup2", &MountEntry::type);
  if (unified == mounts.end())
    return Failure(Error{"no cgroup2 file system is mounted: run `bobbin setup` as root", ENODEV});
  Fd root = TRY(open_path(unified->path, kDirectory));
  auto controllers = split(TRY(read_beneath(root, "cgroup.controllers", 4096)), ' ');
  Layout layout;
  layout.push_back({unified->path, Version::kV2, std::move(controllers), std::move(root)});
  for (const MountEntry& mount : mounts) {
    if (mount.type == "cgroup") TRY(add_v1_hierarchy(layout, mount));
  }
  return layout;
}

}  // namespace

Result<Layout> discover() { return blame(Cause::kCgroup, find_hierarchies()); }

}  // namespace bobbin::cgroups
