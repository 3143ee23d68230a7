#include "cgroups/layout.h"

#include <libcgroup.h>
#include <libmount.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <memory>

namespace bobbin::cgroups {
namespace {

// A mount that the table lists may be hidden beneath a later one.
bool is_filesystem(const std::string& path, long magic) {
  struct statfs filesystem {};
  return statfs(path.c_str(), &filesystem) == 0 && filesystem.f_type == magic;
}

// libcgroup 2 does not list a cgroup2 mount that has no controllers, as on a hybrid host.
Result<std::string> find_v2_mount() {
  const std::unique_ptr<libmnt_table, decltype(&mnt_unref_table)> table(
      mnt_new_table_from_file("/proc/self/mountinfo"), mnt_unref_table);
  const std::unique_ptr<libmnt_iter, decltype(&mnt_free_iter)> cursor(mnt_new_iter(MNT_ITER_FORWARD),
                                                                      mnt_free_iter);
  if (!table || !cursor) return fail("read /proc/self/mountinfo: is /proc mounted?");
  for (libmnt_fs* mount = nullptr; mnt_table_next_fs(table.get(), cursor.get(), &mount) == 0;) {
    if (mnt_fs_match_fstype(mount, "cgroup2") == 0) continue;
    if (is_filesystem(mnt_fs_get_target(mount), CGROUP2_SUPER_MAGIC)) return mnt_fs_get_target(mount);
  }
  return fail(
      "no cgroup2 file system is mounted: run `mkdir -p /run/cgroup2 && mount -t cgroup2 none /run/cgroup2`, "
      "or boot with systemd.unified_cgroup_hierarchy=1");
}

Result<> add_v1_controller(Layout& layout, const std::string& name, const std::string& mount) {
  if (!is_filesystem(mount, CGROUP_SUPER_MAGIC)) return {};
  auto known =
      std::find_if(layout.begin(), layout.end(), [&](const Hierarchy& each) { return each.mount == mount; });
  if (known == layout.end()) {
    Fd root = TRY(open_path(mount, kDirectory));
    known = layout.insert(known, Hierarchy{mount, Version::kV1, {}, std::move(root)});
  }
  known->controllers.push_back(name);
  return {};
}

Result<> add_v1_hierarchies(Layout& layout) {
  // libcgroup fails to start where it finds no controller, which leaves nothing to add.
  if (cgroup_init() != 0) return {};
  void* cursor = nullptr;
  cgroup_mount_point found{};
  Result<> added;
  for (int end = cgroup_get_controller_begin(&cursor, &found); end == 0 && added;
       end = cgroup_get_controller_next(&cursor, &found)) {
    added = add_v1_controller(layout, found.name, found.path);
  }
  cgroup_get_controller_end(&cursor);
  return added;
}

Result<Layout> find_hierarchies() {
  const std::string mount = TRY(find_v2_mount());
  Fd root = TRY(open_path(mount, kDirectory));
  auto controllers = split(TRY(read_beneath(root, "cgroup.controllers", 4096)), ' ');
  Layout layout;
  layout.push_back({mount, Version::kV2, std::move(controllers), std::move(root)});
  TRY(add_v1_hierarchies(layout));
  return layout;
}

}  // namespace

Result<Layout> discover() { return blame(Cause::kCgroup, find_hierarchies()); }

}  // namespace bobbin::cgroups
