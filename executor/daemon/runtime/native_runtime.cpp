// Containers that the helper starts itself.
#include "executor/daemon/plans/launch_request.h"
#include "executor/daemon/runtime/runtime.h"

namespace bobbin::daemon {
namespace {

class NativeRuntime : public Runtime {
  Operation launch(const Container& container) const override {
    if (container.is_service()) return op::LaunchService{launch_request(container)};
    if (const auto& nodemanager = container.spec.nodemanager; nodemanager && nodemanager->runc)
      return op::LaunchRunc{launch_request(container), nodemanager->runc->layers, nodemanager->runc->mounts};
    if (container.record.is_restoring()) return op::Restore{launch_request(container)};
    return launch_operation(launch_request(container));
  }

  JobPlan plan(const Container& container) const override { return native_plan(container); }

  Operation signal(const Container& container, int number) const override {
    return op::Signal{container.id, container.record.attempt.pid, number};
  }

  Operation release(const Container& container) const override { return op::Release{container.id}; }

  Result<cgroups::Placement> cgroups_of(const Container& container,
                                        const cgroups::Layout& layout) const override {
    const auto& nodemanager = container.spec.nodemanager;
    return cgroups::place(layout, container.record.attempt.cgroup_parent, container.id,
                          nodemanager ? nodemanager->cgroups : std::vector<std::string>());
  }

  bool cgroups_are_apart(const Container& /*container*/) const override { return false; }

  std::optional<Ending> explain_refusal(const Error& /*error*/) const override { return std::nullopt; }

  void find_lost_status(Loop& /*loop*/, HelperLink& /*helper*/, const ContainerId& /*id*/,
                        const std::function<void(std::optional<int>)>& found) const override {
    found(std::nullopt);
  }
};

}  // namespace

const Runtime& native_runtime() {
  static const NativeRuntime kRuntime;
  return kRuntime;
}

}  // namespace bobbin::daemon
