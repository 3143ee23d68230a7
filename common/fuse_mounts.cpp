#include "common/fuse_mounts.h"

#include <libmount.h>

#include <memory>

namespace bobbin {

Result<std::vector<FuseMount>> fuse_mounts() {
  const std::unique_ptr<libmnt_table, decltype(&mnt_unref_table)> table(
      mnt_new_table_from_file("/proc/self/mountinfo"), mnt_unref_table);
  const std::unique_ptr<libmnt_iter, decltype(&mnt_free_iter)> cursor(mnt_new_iter(MNT_ITER_FORWARD),
                                                                      mnt_free_iter);
  if (!table || !cursor) return fail("read /proc/self/mountinfo");
  std::vector<FuseMount> mounts;
  for (libmnt_fs* mount = nullptr; mnt_table_next_fs(table.get(), cursor.get(), &mount) == 0;) {
    const std::string_view type = mnt_fs_get_fstype(mount);
    char* owner = nullptr;
    size_t size = 0;
    if ((type == "fuse" || type.starts_with("fuse.")) &&
        mnt_fs_get_option(mount, "user_id", &owner, &size) == 0)
      mounts.push_back({mnt_fs_get_id(mount), mnt_fs_get_target(mount), {owner, size}});
  }
  return mounts;
}

}  // namespace bobbin
