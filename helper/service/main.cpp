// Root's module that launches a service, with the tree of cgroups/delegation.h for its children.
#include "helper/module/main.h"

#include <unistd.h>

#include "cgroups/delegation.h"
#include "helper/shared/launch.h"

namespace bobbin::cgroups {
namespace {

Result<Cgroup> make(const Cgroup& above, const char* path, mode_t mode) {
  TRY(check(mkdirat(above.directory().get(), path, mode), "make cgroup ", path));
  return Cgroup(TRY(above.open(path, kDirectory)), above.is_v2() ? Version::kV2 : Version::kV1);
}

Result<> give(const Cgroup& cgroup, const char* name, uid_t owner) {
  return check(fchown(TRY(cgroup.open(name, O_RDONLY)).get(), owner, -1), "delegate ", name);
}

// To move a process, v2 asks for the right to write cgroup.procs where the two paths meet, so no stranger can
// enter a child's cgroup. v1 does not, hence the closed directory: the service comes in by descriptor.
Result<Fd> delegate(const Cgroup& container, uid_t maker, uid_t mover) {
  TRY(pass_on_controllers(container, "+"));
  const Cgroup delegated = TRY(make(container, kDelegated, container.is_v2() ? 0755 : 0700));
  TRY(pass_on_controllers(delegated, "+"));
  const Cgroup children = TRY(make(container, kChildren, 0755));
  TRY(pass_on_controllers(children, "+"));
  if (container.is_v2()) TRY(make(container, kServiceLeaf, 0755));
  TRY(container.is_v2() ? give(delegated, "cgroup.procs", mover) : give(delegated, ".", maker));
  TRY(give(children, ".", maker));
  return children.open(".", O_PATH);
}

}  // namespace
}  // namespace bobbin::cgroups

namespace bobbin::helper {

// A descriptor of the host's cgroup tree would lead out of a movable container's root.
template <>
Result<> perform(const Context& helper, const op::LaunchService& request, Call& call) {
  if (request.launch.isolation == Isolation::kMovable)
    return fail(Cause::kInvalid, "a service cannot be movable");
  return launch(helper, request.launch, call, {.delegate = cgroups::delegate});
}

}  // namespace bobbin::helper

int main(int count, char** arguments) {
  return bobbin::helper::run_module<bobbin::Module::kService>({arguments, arguments + count});
}
