// Explain, Sample, Metrics and Exec.
#include "cgroups/usage.h"
#include "executor/daemon/methods/methods.h"
#include "executor/daemon/plans/admission.h"
#include "executor/daemon/plans/launch_request.h"
#include "executor/daemon/state/timeline.h"
#include "executor/server/interfaces.h"

namespace bobbin::daemon {
namespace {

Result<api::Explanation> find_explanation(Node& node, const Call& call, const ContainerId& id) {
  const ContainerPtr container = node.core.registry.find(id);
  if (container && may_see(call, *container)) {
    api::Explanation told = explain(*container);
    if (const auto kills = describe(node, *container, true).usage.value_or(Usage{}).oom_kills;
        kills > 0 && !container->is_complete())
      told.summary += text(told.summary.empty() ? "" : "; ", "out of memory: the kernel has killed ", kills,
                           " of its processes");
    if (const auto& winner = container->record.scheduling->preempted_for; winner && call.from_manager())
      told.preempted_for = winner->id;
    return told;
  }
  const auto obituary = TRY(node.core.store.find_history(id));
  if (obituary && may_see(call, id, obituary->uid)) return obituary->explanation;
  return fail(Cause::kNoSuchContainer, "no such container: ", id, ", here or among the last ",
              node.core.settings.max_history, " that were removed (history.max)");
}

Result<> explain_method(Node& node, const Call& call, const api::IdParameters& asked) {
  call.reply(json::from(TRY(find_explanation(node, call, TRY(ContainerId::parse(asked.id))))));
  return {};
}

api::Load load_of(const Node& node, const Container& container) {
  const api::Spec& spec = container.spec;
  api::Load load{container.id.str(), spec.user, container.state(), spec.execution_type, spec.limits};
  load.application = yarn_application_id(container).value_or("");
  load.created_ms = container.record.created_ms;
  const auto placement = node.jobs.cgroups_of(container);
  if (!placement || !container.record.has_started()) return load;
  load.usage = node.jobs.usage_of(container);
  load.pressure = cgroups::read_pressure(*placement);
  return load;
}

// A few containers at a time, since each takes a dozen reads, and launches should not wait for thousands.
void sample_some(Node& node, const Call& call, const std::shared_ptr<api::Sample>& sample,
                 const std::optional<ContainerId>& from) {
  constexpr int kAtOnce = 32;
  const auto& all = node.core.registry.all();
  auto next = from ? all.lower_bound(*from) : all.begin();
  for (int taken = 0; next != all.end() && taken < kAtOnce; ++next) {
    const Container& container = *next->second;
    if (container.record.removing || !may_see(call, container)) continue;
    if (container.is_complete()) {
      ++sample->complete;
    } else {
      sample->containers.push_back(load_of(node, container));
      ++taken;
    }
  }
  if (next == all.end()) return call.reply(json::from(*sample));
  node.core.loop.post([&node, call, sample, id = next->first] {
    call.in_turn([&node, call, sample, id] { sample_some(node, call, sample, id); });
  });
}

Result<> sample(Node& node, const Call& call, const api::Nothing& /*none*/) {
  sample_some(node, call, std::make_shared<api::Sample>(), std::nullopt);
  return {};
}

Result<> metrics(Node& node, const Call& call, const api::Nothing& /*none*/) {
  call.reply(json::from(api::MetricsReply{node.metrics.print()}));
  return {};
}

Result<> start_command(Node& node, const Call& call, const Container& container,
                       const api::ExecParameters& asked) {
  TRY(check_command(asked.command, asked.environment));
  if (container.state() != State::kRunning || container.record.pause.by)
    return fail(Cause::kState, "the container is ", name_of(container.state()),
                container.record.pause.by == api::PausedBy::kOperator
                    ? text(": `bobbin resume ", container.id, "` first")
                    : "");
  std::vector<Fd> descriptors = call.take_descriptors();
  if (descriptors.size() != op::Exec::kCount - 1)
    return fail(Cause::kInvalid, "this call must carry 4 descriptors, not ", descriptors.size());
  descriptors.insert(
      descriptors.begin() + op::Exec::kPlan,
      TRY(seal(exec_plan(runtime_of(container).plan(container), asked.command, asked.environment))));
  node.core.helper.perform(op::Exec{container.id, container.spec.execution_type},
                           answer_with_nothing(call, text("exec in ", container.id)), std::move(descriptors));
  return {};
}

Result<> exec(Node& node, const Call& call, const api::ExecParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  TRY(context(start_command(node, call, *container, asked), "exec in ", container->id));
  note_request(call, *container, "an exec");
  return {};
}

}  // namespace

void add_diagnostic_methods(Server& server, Node& node) {
  server.add_interface(api::kDiagnostics, interface_description(api::kDiagnostics));
  add_method(server, node, api::diagnostics_method("Explain"), Access::kAnyone, explain_method);
  add_method(server, node, api::diagnostics_method("Sample"), Access::kAnyone, sample);
  add_method(server, node, api::diagnostics_method("Metrics"), Access::kAnyone, metrics);
  add_method(server, node, api::diagnostics_method("Exec"), Access::kManagers, exec);
  add_collect_method(server, node);
}

}  // namespace bobbin::daemon
