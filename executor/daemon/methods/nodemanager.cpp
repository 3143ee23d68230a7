// The methods behind container-executor's commands, other than a launch, and the plug-in's.
#include "executor/api/nodemanager.h"

#include <csignal>

#include "executor/daemon/methods/methods.h"
#include "executor/daemon/plans/admission.h"
#include "executor/daemon/runtime/workers.h"
#include "executor/daemon/services/caller.h"
#include "executor/server/interfaces.h"

namespace bobbin::daemon {
namespace {

// The pid file is there a moment before the daemon learns the pid, so one that is starting goes by its
// cgroup.
bool is_addressed(const Container& container, const api::PidSignalParameters& asked) {
  return container.spec.nodemanager && container.spec.user == asked.user && !container.is_complete() &&
         (container.record.attempt.pid == asked.pid ||
          contains(container.record.moves->former_pids, asked.pid) || !container.record.has_started());
}

Result<> signal_pid(Node& node, const Call& call, const api::PidSignalParameters& asked) {
  if (asked.signal < 0 || asked.signal >= NSIG)
    return fail(Cause::kInvalid, "the signal must be from 0 to ", NSIG - 1);
  const auto gone =
      fail(Cause::kNoSuchContainer, "no running container of ", quote(asked.user), " has pid ", asked.pid);
  if (asked.pid <= 1) return gone;  // to kill(), these stand for many processes
  ContainerPtr container = node.core.registry.census().with_pid(asked.pid);
  if (auto saved = node.parking.once_with_pid(asked.pid);
      saved && !(container && is_addressed(*container, asked)))
    container = std::move(saved);
  if (!container || container->is_complete()) {
    if (killpg(asked.pid, 0) < 0 && errno == ESRCH) return gone;
    if (auto holding = container_holding(node.core, asked.pid, [](const Container& /*any*/) { return true; }))
      container = std::move(holding);
  }
  if (container && !is_addressed(*container, asked)) return gone;
  if (container)
    return context(signal_container(node, call, container, asked.signal), "signal ", container->id);
  run_worker(node.core, asked.user, {task::SignalSession{asked.pid, asked.signal}},
             answer_with_nothing(call, text("signal pid ", asked.pid)));
  return {};
}

template <class Task>
Result<> work(Node& node, const Call& call, const api::WorkParameters<Task>& asked) {
  std::vector<Fd> descriptors = call.take_descriptors();
  if (descriptors.size() != op::StartWorker::kCount - 1)
    return fail(Cause::kInvalid, "this call must carry 3 descriptors, not ", descriptors.size());
  start_worker(node.core, asked.user, {asked.task}, std::move(descriptors),
               answer_with_nothing(call, "start a worker"));
  return {};
}

Result<ContainerPtr> find_nodemanagers(const Node& node, const Call& call, const std::string& id) {
  ContainerPtr container = TRY(find_visible(node, call, id));
  if (!container->spec.nodemanager) return fail(Cause::kState, "no NodeManager launched ", id);
  return container;
}

Result<> read_file(Node& node, const Call& call, const api::ReadParameters& asked) {
  const ContainerPtr container = TRY(find_nodemanagers(node, call, asked.id));
  const task::Read task{text(container->record.work_dir, "/", asked.name)};
  return work<task::Read>(node, call, {container->spec.user, task});
}

Result<> set_allocation(Node& node, const Call& call, const api::AllocationParameters& asked) {
  const ContainerPtr container = TRY(find_nodemanagers(node, call, asked.id));
  TRY(check_limits(asked.limits));
  if (!container->is_complete())
    TRY(node.yarn_allocations.set(container, asked.execution_type, asked.limits));
  reply_with(node, call, *container);
  return {};
}

// A paused job gets no TERM: it could tell its framework of an end that is not a preemption.
Result<> preempt(Node& node, const Call& call, const api::PreemptParameters& asked) {
  constexpr size_t kMaxReasonBytes = 500;
  const ContainerPtr container = TRY(find_nodemanagers(node, call, asked.id));
  if (!container->is_complete() && !container->record.stop.status) {
    node.driver.tell(container, event::Preempt{printable(asked.reason.substr(0, kMaxReasonBytes))});
    if (container->record.pause.by || asked.force) node.driver.tell(container, event::Kill{});
  }
  call.reply(json::from(api::Nothing{}));
  return {};
}

Result<> deny_devices(Node& node, const Call& call, const api::DenyDevicesParameters& asked) {
  const ContainerId id = TRY(ContainerId::parse(asked.id));
  node.core.helper.perform(op::DenyDevices{id, asked.module, asked.devices},
                           answer_with_nothing(call, text("deny devices to ", id)));
  return {};
}

Result<> shape(Node& node, const Call& call, const TrafficRule& rule) {
  node.core.helper.ask(op::Shape{rule}, {}, [call](const Result<Reply>& reply) {
    reply ? call.reply(json::from(api::OutputReply{reply->output})) : call.refuse(reply.error());
  });
  return {};
}

}  // namespace

void add_nodemanager_methods(Server& server, Node& node) {
  server.add_interface(api::kNodeManager, interface_description(api::kNodeManager));
  auto add = [&](std::string_view name, auto* method) {
    add_method(server, node, api::nodemanager_method(name), Access::kManagers, method);
  };
  add("Signal", &signal_pid);
  add("Delete", &work<task::Delete>);
  add("List", &work<task::List>);
  add("RemoveLinks", &work<task::RemoveLinks>);
  add("SyncSysfs", &work<task::SyncSysfs>);
  add("DenyDevices", &deny_devices);
  add("Read", &read_file);
  add("SetAllocation", &set_allocation);
  add("Preempt", &preempt);
  add("Shape", &shape);
}

}  // namespace bobbin::daemon
