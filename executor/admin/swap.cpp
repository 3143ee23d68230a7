#include "executor/admin/swap.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <sys/swap.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "cgroups/limits.h"
#include "cgroups/swap.h"
#include "common/paths.h"
#include "common/trusted_path.h"
#include "executor/accounts/command.h"
#include "executor/admin/files.h"
#include "executor/admin/swap_fence.h"
#include "executor/client/client.h"
#include "executor/json/units.h"
#include "executor/output/output.h"

#include "executor/admin/optional.h"
#include "executor/systemd/units.h"

namespace bobbin::admin {
namespace {

using Changes = std::vector<std::string>;

constexpr std::string_view kLabel = "bobbin";
constexpr off_t kLabelOffset = 1052;  // in the header that mkswap writes
constexpr uint64_t kMebibyte = 1 << 20;
constexpr int64_t kNegligibleBytes = 1 << 20;

std::string unit_name() {
  return text(*systemd::kUnit != '\0' ? systemd::kUnit : "bobbin-other", "-swap.service");
}
std::string unit_file() { return "/etc/systemd/system/" + unit_name(); }

// As /proc/swaps spells it.
Result<std::string> swap_path(const Config& config) {
  const auto [parent, name] = split_path(TRY(config.directory("swap.file", "swap")));
  TRY(open_trusted(parent, kDirectory));
  std::error_code error;
  return (std::filesystem::canonical(parent, error) / name).string();
}

std::optional<cgroups::SwapArea> area_at(const std::string& path) {
  const auto areas = cgroups::read_swap_areas();
  const auto found = std::ranges::find(areas, path, &cgroups::SwapArea::path);
  return found != areas.end() ? std::optional(*found) : std::nullopt;
}

// Zero if there is no file. One that `setup` did not make is never used, replaced or deleted.
Result<uint64_t> size_of_own_file(const std::string& path) {
  auto opened = open_path(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (failed_with(opened, ENOENT)) return 0;
  const Fd file = TRY(std::move(opened));
  const struct stat status = TRY(file.status());
  std::string label(kLabel.size() + 1, '?');
  if (!S_ISREG(status.st_mode) || status.st_uid != 0 ||
      pread(file.get(), label.data(), label.size(), kLabelOffset) < 0 ||
      label != text(kLabel, std::string(1, '\0')))
    return fail(path, " is not a swap file of Bobbin's: name another with swap.file");
  TRY(check(fchmod(file.get(), 0600), "chmod ", path));
  return status.st_size;
}

Result<uint64_t> free_bytes_beside(const std::string& path) {
  struct statvfs disk {};
  TRY(check(statvfs(split_path(path).parent.c_str(), &disk), "look at the disk of ", path));
  return disk.f_bavail * disk.f_frsize;
}

Result<> fill(const std::string& path, uint64_t bytes) {
  const Fd file = TRY(open_path(path, O_WRONLY | O_CREAT | O_EXCL, 0600));
  // btrfs swaps only to a file that it does not copy on writing. The others have no such flag.
  const int flags = FS_NOCOW_FL;
  (void)ioctl(file.get(), FS_IOC_SETFLAGS, &flags);
  TRY(check(fallocate(file.get(), 0, 0, static_cast<off_t>(bytes)), "give ", path, " ", format_size(bytes)));
  if (selinux::is_on()) (void)selinux::set_type(file, "swapfile_t");
  TRY(run_command({"/sbin/mkswap", "--label", std::string(kLabel), path}));
  return check(fsync(file.get()), "sync ", path);
}

Result<> make_file(const std::string& path, uint64_t bytes) {
  const std::string draft = path + ".bobbin-new";
  unlink(draft.c_str());
  auto made = fill(draft, bytes).and_then([&] {
    return check(std::rename(draft.c_str(), path.c_str()), "make ", path);
  });
  if (!made) unlink(draft.c_str());
  return made;
}

// As the daemon counts it, with what running jobs have asked for and not yet used.
Result<int64_t> spare_memory() {
  client::Client daemon;
  int64_t spare = cgroups::read_spare_memory(INT64_MAX);
  int64_t within_capacity =
      TRY(daemon.call<api::DaemonReply>("GetDaemon", api::Nothing{})).capacity.memory_bytes;
  for (const auto& each : TRY(daemon.call<api::ListReply>("List", api::ListParameters{true})).containers) {
    if (each.state == State::kComplete || !each.usage) continue;
    const auto used = static_cast<int64_t>(each.usage->memory_bytes);
    const int64_t promised =
        each.paused_by
            ? 0
            : std::max<int64_t>(static_cast<int64_t>(each.limits.memory_bytes.value_or(0)) - used, 0);
    spare -= promised;
    if (!each.nodemanager) within_capacity -= used + promised;
  }
  return std::min(spare, within_capacity);
}

// The kernel reads all of it back into memory, and kills whatever it must to make room.
Result<> turn_off(const std::string& path) {
  const auto area = area_at(path);
  if (!area) return {};
  const auto used = static_cast<int64_t>(area->used_bytes);
  if (const int64_t spare = used > kNegligibleBytes ? TRY(spare_memory()) : used; spare < used) {
    return fail(Cause::kState, "paused jobs have ", format_size(used), " in ", path,
                ", and the node has only ", format_size(std::max<int64_t>(spare, 0)),
                " of memory to spare: wait until they have finished");
  }
  return check(swapoff(path.c_str()), "stop swapping to ", path);
}

Result<> remove_file(const std::string& path, Changes& changes) {
  TRY(turn_off(path));
  TRY(check(unlink(path.c_str()), "remove ", path));
  changes.push_back("removed the swap file " + path);
  return {};
}

// Those that are on under an earlier value of swap.file.
Result<> remove_former_files(const std::string& path, Changes& changes) {
  for (const cgroups::SwapArea& area : cgroups::read_swap_areas()) {
    if (area.path != path && size_of_own_file(area.path).value_or(0) > 0)
      TRY(remove_file(area.path, changes));
  }
  return {};
}

// The disk keeps at least half of what is free, unless a size is given.
Result<> provide_file(const std::string& path, uint64_t bytes, Changes& changes) {
  const uint64_t present = TRY(size_of_own_file(path));
  if (present > 0 && (bytes == 0 || bytes / kMebibyte == present / kMebibyte)) return {};
  const uint64_t room = TRY(free_bytes_beside(path)) + present;
  if (bytes == 0) bytes = std::min<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), room / 2);
  if (bytes > room / 20 * 19 || bytes < kMebibyte)
    return fail("the disk of ", path, " has only ", format_size(room),
                " free: give a smaller size, or set swap.file");
  TRY(turn_off(path));
  unlink(path.c_str());
  TRY(make_file(path, bytes / kMebibyte * kMebibyte));
  changes.push_back(text("made the swap file ", path, ", of ", format_size(bytes / kMebibyte * kMebibyte)));
  return {};
}

// The fence must be up before the swap is on, so the unit runs `setup` again. A line in /etc/fstab would not
// do.
Result<> come_back_at_boot(Changes& changes) {
  const std::string bobbin = paths::program("bobbin");
  if (!systemd_runs()) {
    remark(text("warning: systemd does not run here, so have `", bobbin, " setup --swap` run at each boot"));
    return {};
  }
  const std::string unit =
      text("[Unit]\nDescription=Swap for Bobbin's paused jobs\nConditionPathExists=", bobbin,
           "\nAfter=local-fs.target nss-user-lookup.target "
           "systemd-logind.service\n\n[Service]\nType=oneshot\nExecStart=",
           bobbin, " setup --swap\n\n[Install]\nWantedBy=multi-user.target\n");
  if (read_path(unit_file(), 4096).value_or("") == unit) return {};
  TRY(replace_file(unit_file(), unit));
  TRY(check(chmod(unit_file().c_str(), 0644), "chmod ", unit_file()));
  if (auto enabled = run_command({kSystemctl, "enable", unit_name()}); !enabled) {
    unlink(unit_file().c_str());
    return fail("the swap is on, but will not come back at boot: ", enabled.error().message);
  }

  changes.push_back(text("enabled ", unit_name(), ", which turns the swap on at each boot"));
  return {};
}

}  // namespace

// Swap cannot be given to one cgroup, only withheld from the others. Where the node has swap of its own, that
// would take it from them too.
Result<> add_swap(const Config& config, const Service& service, uint64_t bytes, Changes& changes) {
  const std::string path = TRY(swap_path(config));
  TRY(remove_former_files(path, changes));
  TRY(provide_file(path, bytes, changes));
  if (cgroups::read_swap_areas().size() > (area_at(path) ? 1 : 0) && !cgroups::swap_is_for_paused_jobs()) {
    remark("warning: the node has other swap, so whatever may swap today can use the new file too");
  } else if (TRY(raise_fence(config, service.uid)) > 0) {
    changes.emplace_back("kept all but paused jobs from swapping");
  }
  if (!area_at(path)) {
    if (auto on = check(swapon(path.c_str(), 0), "swap to ", path,
                        " (swap.file can name a place on another file system)");
        !on) {
      unlink(path.c_str());
      TRY(lower_fence());
      return on;
    }
    changes.push_back("turned on " + path);
  }
  return come_back_at_boot(changes);
}

Result<> remove_swap(const Config& config, Changes& changes) {
  const std::string path = TRY(swap_path(config));
  if (TRY(size_of_own_file(path)) > 0) TRY(remove_file(path, changes));
  TRY(remove_former_files(path, changes));
  if (TRY(lower_fence())) changes.emplace_back("let other processes swap again");
  if (access(unit_file().c_str(), F_OK) < 0) return {};
  const auto disabled = run_command({kSystemctl, "disable", unit_name()});
  TRY(check(unlink(unit_file().c_str()), "remove ", unit_file()));
  changes.push_back("removed " + unit_name());
  return disabled.map([](auto&&...) {});
}

}  // namespace bobbin::admin
