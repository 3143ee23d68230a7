#include "executor/daemon/scheduling/yarn_allocations.h"

namespace bobbin::daemon {

Result<> YarnAllocations::set(const ContainerPtr& container, ExecutionType type, const api::Limits& limits) {
  if (type != container->spec.execution_type) {
    core_.driver.edit<SchedulingPart>(container).type_is_pending = true;
    Driver::note(*container, type == ExecutionType::kGuaranteed ? "YARN promoted it" : "YARN demoted it");
  }
  TRY(core_.driver.set_allocation(container, type, limits));
  tell_kernel(container);
  return {};
}

// One request at a time, so that the latest type is the one that stays. One that fails is sent again at the
// container's next change.
void YarnAllocations::tell_kernel(const ContainerPtr& container) {
  const bool settled = container->state() == State::kRunning || container->state() == State::kPaused;
  if (!container->record.scheduling->type_is_pending || !settled || !telling_.insert(container).second)
    return;
  const ExecutionType type = container->spec.execution_type;
  core_.helper.perform(
      op::SetAllocation{container->id, {}, type}, [this, container, type](const Result<>& told) {
        telling_.erase(container);
        if (container->record.has_no_process()) return;
        if (type != container->spec.execution_type) return tell_kernel(container);
        if (!told)
          return log_about(container->id, text("make it ", name_of(type), ": ", told.error().message));
        core_.driver.edit<SchedulingPart>(container).type_is_pending = false;
        core_.driver.save(container);
      });
}

}  // namespace bobbin::daemon
