#include "executor/daemon/moves/borrowed_cgroups.h"

#include <unistd.h>

namespace bobbin::daemon {
namespace {

constexpr size_t kMaxValueBytes = 4096;

// What Hadoop's resource handlers write, in an order in which the kernel takes it.
constexpr std::array kLimitFiles = {"cpu.weight",
                                    "cpu.max",
                                    "memory.max",
                                    "memory.high",
                                    "memory.low",
                                    "memory.swap.max",
                                    "cpu.shares",
                                    "cpu.cfs_period_us",
                                    "cpu.cfs_quota_us",
                                    "memory.limit_in_bytes",
                                    "memory.soft_limit_in_bytes",
                                    "memory.swappiness",
                                    "blkio.weight",
                                    "net_cls.classid"};

// Under v2, a new hierarchy has yet to hand the controller down.
Result<> set_again(const CgroupSetting& setting) {
  const auto [directory, name] = split_path(setting.path);
  const Fd cgroup = TRY(open_path(directory, kDirectory));
  if (access(setting.path.c_str(), F_OK) < 0)
    TRY(write_beneath(TRY(open_path(directory + "/..", kDirectory)), "cgroup.subtree_control",
                      "+" + name.substr(0, name.find('.'))));
  if (read_beneath(cgroup, name, kMaxValueBytes) == setting.value) return {};
  return write_beneath(cgroup, name, setting.value);
}

}  // namespace

// An idle cgroup shows a weight of 0, which cannot be written.
std::vector<CgroupSetting> read_borrowed_cgroups(const Container& container) {
  std::vector<CgroupSetting> settings;
  if (!container.spec.nodemanager) return settings;
  for (const std::string& directory : container.spec.nodemanager->cgroups) {
    for (const std::string_view name : kLimitFiles) {
      const auto value = read_path(text(directory, "/", name), kMaxValueBytes);
      if (value && (name != "cpu.weight" || trim(*value) != "0"))
        settings.push_back({text(directory, "/", name), *value});
    }
  }
  return settings;
}

Result<> remake_borrowed_cgroups(const Container& container) {
  const auto& checkpoint = container.record.moves->checkpoint;
  if (!container.spec.nodemanager || !checkpoint) return {};
  for (const std::string& directory : container.spec.nodemanager->cgroups) {
    if (mkdir(directory.c_str(), 0755) < 0 && errno != EEXIST)
      return fail_with_errno(errno, "make the NodeManager's cgroup ", directory,
                             " again (see [cgroups] yarn-hierarchy)");
  }
  for (const CgroupSetting& setting : checkpoint->cgroups)
    TRY(context(set_again(setting), "set ", setting.path, " again"));
  return {};
}

}  // namespace bobbin::daemon
