#include "executor/daemon/scheduling/yarn_allocations.h"

#include "executor/daemon/state/timeline.h"

namespace bobbin::daemon {

YarnAllocations::YarnAllocations(Parts parts) : parts_(parts) {
  parts_.registry.listen([this](const ContainerPtr& container) {
    if (container->progress.type_is_pending) tell_kernel(container);
  });
}

Result<> YarnAllocations::set(const ContainerPtr& container, ExecutionType type, const api::Limits& limits) {
  const bool changes_type = type != container->spec.execution_type;
  container->progress.type_is_pending |= changes_type;
  if (changes_type)
    note(*container, type == ExecutionType::kGuaranteed ? "YARN promoted it" : "YARN demoted it");
  TRY(parts_.registry.edit_spec(container, [&](api::Spec& spec) {
    spec.execution_type = type;
    spec.limits = limits;
  }));
  tell_kernel(container);
  return {};
}

// One request at a time, so that the latest type is the one that stays. One that fails is sent again at the
// container's next change.
void YarnAllocations::tell_kernel(const ContainerPtr& container) {
  const bool settled = container->state() == State::kRunning || container->state() == State::kPaused;
  if (!container->progress.type_is_pending || !settled || !telling_.insert(container).second) return;
  const ExecutionType type = container->spec.execution_type;
  parts_.helper.perform(
      op::SetAllocation{container->id, {}, type}, [this, container, type](const Result<>& told) {
        telling_.erase(container);
        if (container->has_no_process()) return;
        if (type != container->spec.execution_type) return tell_kernel(container);
        if (!told)
          return log_about(container->id, text("make it ", name_of(type), ": ", told.error().message));
        container->progress.type_is_pending = false;
        parts_.registry.record(container, std::nullopt);
      });
}

}  // namespace bobbin::daemon
