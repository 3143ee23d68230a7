#include "cgroups/parent.h"

#include "cgroups/placement.h"

namespace bobbin::cgroups {
namespace {

// A job can read its own limits, as a JVM does, but cannot list the ids of other containers.
constexpr mode_t kUnlisted = 0711;

Result<> enable_controllers(const Hierarchy& hierarchy, const Cgroup& cgroup) {
  const auto enabled = split(TRY(cgroup.read("cgroup.subtree_control")), ' ');
  for (const auto name : kControllers) {
    if (hierarchy.has(name) && !contains(enabled, name))
      TRY(cgroup.write("cgroup.subtree_control", text("+", name)));
  }
  return {};
}

// A new v1 cpuset accepts no process until it has processors and memory nodes.
Result<> inherit_cpuset(const Cgroup& above, const Cgroup& cgroup) {
  for (const char* file : {"cpuset.cpus", "cpuset.mems"}) {
    if (trim(TRY(cgroup.read(file))).empty()) TRY(cgroup.write(file, TRY(above.read(file))));
  }
  return {};
}

Result<> settle(const Hierarchy& hierarchy, const std::string& parent) {
  const Cgroup containers = TRY(make_path(hierarchy, containers_path(parent), kUnlisted));
  const Cgroup monitors = TRY(make_path(hierarchy, monitors_path(parent), 0755));
  if (containers.is_v2()) {
    TRY(enable_controllers(hierarchy, containers));
    TRY(refuse_if_frozen(hierarchy, monitors_path(parent)));
  }
  return monitors.enter();
}

}  // namespace

Result<Cgroup> make_path(const Hierarchy& hierarchy, const std::string& path, mode_t mode) {
  Cgroup current = TRY(hierarchy.open("."));
  const auto names = split(path, '/');
  for (const auto& name : names) {
    if (current.is_v2()) TRY(enable_controllers(hierarchy, current));
    Cgroup next(TRY(make_beneath(current.directory(), name, &name == &names.back() ? mode : 0755)),
                hierarchy.version);
    if (!current.is_v2() && hierarchy.has("cpuset")) TRY(inherit_cpuset(current, next));
    current = std::move(next);
  }
  return current;
}

Result<> settle_in_parent(const Layout& layout, const std::string& parent) {
  for (const Hierarchy& hierarchy : layout) {
    TRY(blame(Cause::kCgroup,
              context(settle(hierarchy, parent), "prepare cgroup ", hierarchy.mount, "/", parent)));
  }
  return {};
}

Result<> refuse_if_frozen(const Hierarchy& unified, const std::string& path) {
  const auto events = open_beneath(unified.root, path + "/cgroup.events", O_RDONLY).and_then(read_events);
  if (!events || !events->frozen) return {};
  std::string frozen = path;
  while (contains(frozen, '/') && TRY(unified.open(frozen)).number("cgroup.freeze") != 1)
    frozen = split_path(frozen).parent;
  const std::string shown = printable(text(unified.mount, "/", frozen));
  return fail(Cause::kCgroup, "cgroup ", shown, " is frozen, so nothing can start in it: run `echo 0 > ",
              shown, "/cgroup.freeze`");
}

}  // namespace bobbin::cgroups
