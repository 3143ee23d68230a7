#include "executor/admin/hierarchies.h"

#include <sys/mount.h>
#include <unistd.h>

#include "cgroups/parent.h"
#include "common/directory.h"
#include "executor/admin/optional.h"
#include "executor/systemd/units.h"

namespace bobbin::admin {
namespace {

using Changes = std::vector<std::string>;

// Not /sys/fs/cgroup/unified: a systemd that finds that when it is executed again takes the host for a hybrid
// one, and looks there for its units' processes.
constexpr const char* kUnifiedMount = "/run/cgroup2";

Result<cgroups::Layout> mount_unified(Changes& changes) {
  if (auto layout = cgroups::discover(); !failed_with(layout, ENODEV)) return layout;
  // The option holds for all mounts of cgroup2, and systemd sets it too.
  mkdir(kUnifiedMount, 0755);
  TRY(check(mount("cgroup2", kUnifiedMount, "cgroup2", MS_NOSUID | MS_NODEV | MS_NOEXEC, "nsdelegate"),
            "mount cgroup2 on ", kUnifiedMount));
  changes.push_back(text("mounted cgroup2 on ", kUnifiedMount));
  return cgroups::discover();
}

// libcgroup would also take whatever lies beneath a cgroup that exists. It makes no parent on v2, leaves a
// cpuset empty, and before release 3 it makes nothing in a hierarchy with no controller.
Result<cgroups::Cgroup> make_cgroup(const cgroups::Hierarchy& hierarchy, const std::string& path, uid_t uid,
                                    gid_t gid) {
  if (contains(path, '/')) TRY(cgroups::make_path(hierarchy, split_path(path).parent, 0755));
  if (!hierarchy.open(path)) TRY(make_through_libcgroup(hierarchy, path, uid, gid));
  return cgroups::make_path(hierarchy, path, 0755);
}

// With the units, the default parent is one that systemd makes and delegates.
Result<> prepare_parent(const Config& config, const cgroups::Layout& layout, Changes& changes) {
  if (*systemd::kUnit != '\0' && !config.get(kBobbinSection, "cgroup.parent")) return {};
  const std::string parent = TRY(config.cgroup_parent());
  for (const cgroups::Hierarchy& hierarchy : layout) {
    if (hierarchy.open(parent)) continue;
    const std::string shown = text(hierarchy.mount, "/", parent);
    TRY(context(make_cgroup(hierarchy, parent, 0, 0), "prepare cgroup ", shown));
    changes.push_back("made cgroup " + shown);
  }
  return {};
}

// The NodeManager writes the limits of all containers together here, so it gets the files too.
Result<bool> give_cgroup(const cgroups::Hierarchy& hierarchy, const std::string& path,
                         const Service& service) {
  bool changed = !hierarchy.open(path);
  const cgroups::Cgroup cgroup = TRY(make_cgroup(hierarchy, path, service.uid, service.group_id));
  const Fd directory = TRY(cgroup.open(".", kDirectory));
  std::vector<DirectoryEntry> entries = TRY(read_directory(directory));
  std::erase_if(entries, [](const DirectoryEntry& each) { return each.may_be_directory; });
  entries.push_back({"."});
  for (const DirectoryEntry& entry : entries) {
    const Fd file = TRY(open_beneath(directory, entry.name, O_PATH));
    if (TRY(file.status()).st_uid == service.uid) continue;
    TRY(check(fchownat(file.get(), "", service.uid, service.group_id, AT_EMPTY_PATH), "chown ", entry.name));
    changed = true;
  }
  return changed;
}

}  // namespace

Result<Changes> prepare_hierarchies(const Config& config, const Service& service) {
  Changes changes;
  const cgroups::Layout layout = TRY(mount_unified(changes));
  TRY(prepare_parent(config, layout, changes));
  const auto path = TRY(config.yarn_hierarchy());
  if (!path) return changes;
  // Root's helper lives there, and the owner of a cgroup can freeze and kill all that is beneath it.
  const std::string parent = TRY(config.cgroup_parent()) + "/";
  if (parent.starts_with(*path + "/") || path->starts_with(parent))
    return config.reject("cgroups", "yarn-hierarchy", "neither above nor beneath cgroup.parent");
  for (const cgroups::Hierarchy& hierarchy : layout) {
    if (hierarchy.has(cgroups::kSystemds)) continue;
    const std::string shown = text(hierarchy.mount, "/", *path);
    if (TRY(context(give_cgroup(hierarchy, *path, service), "prepare cgroup ", shown)))
      changes.push_back(text("gave cgroup ", shown, " to ", service.user));
  }
  return changes;
}

}  // namespace bobbin::admin
