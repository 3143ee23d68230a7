// The options of the mounts that Bobbin uses, and the room on them.
#include <libmount.h>
#include <linux/magic.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#include <filesystem>
#include <memory>
#include <set>

#include "common/directory.h"
#include "common/paths.h"
#include "executor/admin/doctor/doctor.h"
#include "executor/admin/doctor/fixes.h"
#include "executor/json/units.h"

namespace bobbin::admin {
namespace {

// The database's write-ahead log alone grows to 4 MiB.
constexpr uint64_t kLeastFreeBytes = 8 << 20;
constexpr uint64_t kLeastFreeInodes = 32;

std::string mount_point_of(const std::string& path) {
  std::error_code error;
  const std::string real = std::filesystem::canonical(path, error);
  const std::unique_ptr<libmnt_table, decltype(&mnt_unref_table)> table(
      mnt_new_table_from_file("/proc/self/mountinfo"), mnt_unref_table);
  libmnt_fs* mount =
      table ? mnt_table_find_mountpoint(table.get(), real.c_str(), MNT_ITER_BACKWARD) : nullptr;
  return mount != nullptr ? mnt_fs_get_target(mount) : real;
}

dev_t device_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_dev : 0;
}

std::vector<DirectoryEntry> entries_in(const std::string& directory) {
  return open_path(directory, kDirectory).and_then(read_directory).value_or(std::vector<DirectoryEntry>());
}

bool cache_holds_anything(const std::string& cache) {
  for (const DirectoryEntry& user : entries_in(cache + "/private")) {
    if (!entries_in(text(cache, "/private/", user.name)).empty()) return true;
  }
  return !entries_in(cache + "/public").empty();
}

// Only the cache can be deleted without loss. What else should go is for the operator to say.
std::string make_room(const Node& node, const std::string& directory, const struct statfs& disk) {
  const std::string& cache = node.settings.cache_dir;
  if (device_of(cache) == device_of(directory) && cache_holds_anything(cache))
    return fix::bobbin("cache prune");
  if (disk.f_type != TMPFS_MAGIC) return "";
  const uint64_t bytes = disk.f_blocks * disk.f_bsize;
  return text(
      "mount -o remount,size=", bytes + bytes / 4 + 4 * kLeastFreeBytes,
      disk.f_files != 0 ? text(",nr_inodes=", disk.f_files + disk.f_files / 4 + 4 * kLeastFreeInodes) : "",
      " ", shell_word(mount_point_of(directory)));
}

// File systems that make inodes as they need them report none.
std::optional<Finding> check_room(const Node& node, const std::string& directory) {
  struct statfs disk {};
  if (statfs(directory.c_str(), &disk) < 0) return std::nullopt;
  const uint64_t free = disk.f_bavail * disk.f_bsize;
  const bool no_bytes = disk.f_blocks != 0 && free < kLeastFreeBytes;
  if (!no_bytes && (disk.f_files == 0 || disk.f_ffree >= kLeastFreeInodes)) return std::nullopt;
  const std::string mount = mount_point_of(directory);
  return Finding{
      "disks", Status::kFail,
      text("the disk of ", directory, " is full: ", mount, " has ",
           no_bytes ? format_size(free) : text(disk.f_ffree, " inodes"), " left; `du -xh",
           no_bytes ? "" : " --inodes", " -d 3 ", shell_word(mount),
           " | sort -h` shows what fills it, and `bobbin rm` deletes a finished container's files"),
      make_room(node, directory, disk)};
}

}  // namespace

// A file system that went read-only after an error must be checked, which no remount does.
std::optional<Finding> check_mount_option(const std::string& path, const std::string& option,
                                          std::string_view consequence) {
  struct statvfs filesystem {};
  const unsigned long flag = option == "nosuid" ? ST_NOSUID : option == "noexec" ? ST_NOEXEC : ST_RDONLY;
  if (statvfs(path.c_str(), &filesystem) < 0 || (filesystem.f_flag & flag) == 0) return std::nullopt;
  const std::string mount = mount_point_of(path);
  return Finding{"mounts", Status::kFail,
                 text(path, " is on ", mount, ", which is mounted ", option, ", so ", consequence,
                      flag == ST_RDONLY ? "; see `dmesg` for errors of the disk" : "; see /etc/fstab too"),
                 text("mount -o remount,", flag == ST_RDONLY ? "rw" : "bind," + option.substr(2), " ",
                      shell_word(mount))};
}

Findings check_helpers_mount() {
  Findings findings;
  for (const char* option : {"nosuid", "noexec"}) {
    if (auto finding =
            check_mount_option(paths::internal_program("bobbin-helper"), option, "it cannot start as root"))
      findings.push_back(std::move(*finding));
  }
  if (findings.empty()) findings.push_back({"mounts", Status::kOk, "the helper's mount allows setuid"});
  return findings;
}

Findings check_disks(const Node& node) {
  const Settings& settings = node.settings;
  Findings findings;
  for (const auto& directory : {settings.work_dir, settings.cache_dir}) {
    if (auto finding = check_mount_option(directory, "noexec", "jobs cannot run programs from it"))
      findings.push_back(std::move(*finding));
  }
  std::set<std::string> mounts;
  for (const auto& directory : {paths::daemon_directory(), paths::helper_directory(), settings.work_dir,
                                settings.log_dir, settings.cache_dir}) {
    if (!mounts.insert(mount_point_of(directory)).second) continue;
    auto finding = check_mount_option(directory, "ro", "nothing can be written there");
    if (!finding) finding = check_room(node, directory);
    if (finding) findings.push_back(std::move(*finding));
  }
  if (findings.empty())
    findings.push_back({"disks", Status::kOk, "the state, work, log and cache directories have room"});
  return findings;
}

}  // namespace bobbin::admin
