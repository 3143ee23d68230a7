#include "executor/daemon/services/caller.h"

namespace bobbin::daemon {
namespace {

constexpr size_t kMaxFileBytes = 64 << 10;

std::string unified_cgroup_of(pid_t pid) {
  const auto lines = read_path(text("/proc/", pid, "/cgroup"), kMaxFileBytes);
  for (const std::string& line : split(lines.value_or(""), '\n')) {
    if (line.starts_with("0::")) return line + "/";
  }
  return "";
}

}  // namespace

ContainerPtr container_holding(const Core& core, pid_t pid,
                               const std::function<bool(const Container&)>& is_candidate) {
  const std::string cgroup = unified_cgroup_of(pid);
  for (const std::string& name : split(cgroup, '/')) {
    for (const ContainerPtr& container : core.registry.census().with_cgroup_named(name)) {
      if (!is_candidate(*container)) continue;
      const auto placement = core.jobs.cgroups_of(*container);
      if (placement && cgroup.find(text("/", placement->front().path, "/")) != std::string::npos)
        return container;
    }
  }
  return nullptr;
}

}  // namespace bobbin::daemon
