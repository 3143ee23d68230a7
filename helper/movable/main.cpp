// Root's module that launches a movable container.
#include "helper/module/main.h"

#include "helper/module/movable_root.h"
#include "helper/shared/launch.h"

namespace bobbin::helper {

template <>
Result<> perform(const Context& helper, const op::LaunchMovable& request, Call& call) {
  if (request.launch.isolation != Isolation::kMovable)
    return fail(Cause::kInvalid, "a movable container has a launch of its own");
  return launch(helper, request.launch, call, {.mount_root = mount_movable});
}

}  // namespace bobbin::helper

int main(int count, char** arguments) {
  return bobbin::helper::run_module<bobbin::Module::kMovable>({arguments, arguments + count});
}
