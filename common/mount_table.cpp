#include "common/mount_table.h"

#include <libmount.h>

#include <memory>

namespace bobbin {

Result<std::vector<MountEntry>> read_mount_table(const std::string& file) {
  const std::unique_ptr<libmnt_table, decltype(&mnt_unref_table)> table(mnt_new_table_from_file(file.c_str()),
                                                                        mnt_unref_table);
  const std::unique_ptr<libmnt_iter, decltype(&mnt_free_iter)> cursor(mnt_new_iter(MNT_ITER_FORWARD),
                                                                      mnt_free_iter);
  if (!table || !cursor) return fail("read ", file, ": is /proc mounted?");
  std::vector<MountEntry> mounts;
  for (libmnt_fs* mount = nullptr; mnt_table_next_fs(table.get(), cursor.get(), &mount) == 0;) {
    const char* options = mnt_fs_get_fs_options(mount);
    mounts.push_back({mnt_fs_get_id(mount), mnt_fs_get_target(mount), mnt_fs_get_fstype(mount),
                      split(options != nullptr ? options : "", ',')});
  }
  return mounts;
}

}  // namespace bobbin
