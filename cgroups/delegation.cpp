#include "cgroups/delegation.h"

#include <unistd.h>

#include "common/directory.h"

namespace bobbin::cgroups {
namespace {

constexpr int kDeepestChild = 3;

void collect(const Cgroup& cgroup, int depth, std::vector<pid_t>& found) {
  for (const pid_t pid : cgroup.processes().value_or(std::vector<pid_t>())) found.push_back(pid);
  if (depth == kDeepestChild) return;
  for (const auto& entry : read_directory(cgroup.directory()).value_or(std::vector<DirectoryEntry>())) {
    auto below = entry.may_be_directory ? cgroup.open(entry.name, kDirectory) : Fd();
    if (below && *below) collect(Cgroup(std::move(*below), Version::kV2), depth + 1, found);
  }
}

}  // namespace

Result<> pass_on_controllers(const Cgroup& cgroup, const char* sign) {
  if (!cgroup.is_v2()) return {};
  for (const auto& name : split(TRY(cgroup.read("cgroup.controllers")), ' ')) {
    if (contains(kControllers, name)) TRY(cgroup.write("cgroup.subtree_control", sign + name));
  }
  return {};
}

Result<> revoke(const Cgroup& container) {
  if (!container.open(kDelegated, O_PATH)) return {};
  for (const char* path : {kChildren, kServiceLeaf, kDelegated}) {
    if (unlinkat(container.directory().get(), path, AT_REMOVEDIR) < 0 && errno != ENOENT)
      return fail_with_errno(errno, "remove cgroup ", path);
  }
  return pass_on_controllers(container, "-");
}

std::vector<pid_t> children_processes(const Cgroup& container) {
  std::vector<pid_t> found;
  if (auto delegated = container.open(kDelegated, kDirectory))
    collect(Cgroup(std::move(*delegated), Version::kV2), 0, found);
  return found;
}

}  // namespace bobbin::cgroups
