#include "executor/daemon/methods/methods.h"

#include "common/labels.h"
#include "executor/daemon/plans/versions.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

std::optional<std::string> time_if_set(int64_t ms) {
  return ms != 0 ? std::optional(format_time(ms)) : std::nullopt;
}

void describe_spec(const api::Spec& spec, api::Container& shown) {
  shown.user = spec.user;
  shown.execution_type = spec.execution_type;
  shown.isolation = spec.isolation.value_or(Isolation::kStandard);
  shown.nodemanager = spec.nodemanager.has_value();
  shown.limits = spec.limits;
  shown.service = spec.service.has_value();
}

void describe_record(const Record& record, api::Container& shown) {
  shown.state = record.state;
  shown.exit_status = record.exit.status;
  shown.diagnostics = record.diagnostics;
  shown.pid = record.state == State::kComplete ? 0 : record.attempt.pid;
  shown.monitor_pid = record.state == State::kComplete ? 0 : record.attempt.monitor_pid;
  shown.work_dir = record.work_dir;
  shown.log_dir = record.log_dir;
  shown.paused_by = record.pause.by;
  shown.created_at = format_time(record.created_ms);
  shown.created_ms = record.created_ms;
  shown.started_at = time_if_set(record.attempt.started_ms);
  shown.finished_at = time_if_set(record.exit.time_ms);
  shown.localization = describe_resources(*record.resources);
  shown.starts = record.starts;
  if (!record.image->id.empty()) shown.image = record.image->id;
  if (!record.moves->name().empty()) shown.move = record.moves->report;
  shown.has_checkpoint = record.moves->checkpoint.has_value();
  if (record.state == State::kCheckpointed && record.moves->checkpoint)
    shown.saved_for = record.moves->checkpoint->saved_for;
  shown.can_roll_back = record.upgrade->former_command && record.state != State::kComplete;
}

}  // namespace

bool may_see(const Call& call, const ContainerId& id, std::optional<uint32_t> owner) {
  if (call.from_manager()) return true;
  // The daemon must not do for a job what SELinux keeps that job from.
  return owner == call.peer().uid &&
         (call.job_level().empty() || call.job_level() == labels::level_of(id.str()));
}

std::vector<const Container*> visible_containers(const Node& node, const Call& call) {
  std::vector<const Container*> visible;
  for (const auto& [id, container] : node.core.registry.all()) {
    if (!container->record.removing && may_see(call, *container)) visible.push_back(container.get());
  }
  std::sort(visible.begin(), visible.end(),
            [](auto* a, auto* b) { return a->record.arrival < b->record.arrival; });
  return visible;
}

void note_request(const Call& call, Container& container, std::string_view what) {
  if (container.is_complete()) return;
  Driver::note(container, text(call.peer().uid == 0 ? "root" : "the service account", " asked for ", what));
}

Done answer_with_nothing(const Call& call, std::string action) {
  return [call, action = std::move(action)](const Result<>& done) {
    done ? call.reply(json::from(api::Nothing{})) : call.refuse(context(done, action).error());
  };
}

Result<ContainerPtr> find_visible(const Node& node, const Call& call, const std::string& id) {
  ContainerPtr container = node.core.registry.find(TRY(ContainerId::parse(id)));
  if (container && !container->record.removing && may_see(call, *container)) return container;
  return fail(Cause::kNoSuchContainer, "no such container: ", id, "; `bobbin ps` lists them");
}

std::optional<std::string> yarn_application_id(const Container& container) {
  const std::string numbers = container.yarn_application();
  return numbers.empty() ? std::nullopt : std::optional("application_" + numbers);
}

api::Container describe(const Node& node, const Container& container, bool with_usage) {
  api::Container shown;
  shown.id = container.id.str();
  describe_spec(container.spec, shown);
  describe_record(container.record, shown);
  shown.command = container.command();
  shown.application = yarn_application_id(container).value_or(container.application());
  shown.waiting_for = container.unsettled ? container.unsettled : container.effort.waiting_for;
  const auto placement = node.jobs.cgroups_of(container);
  if (placement) shown.cgroup = placement->front().absolute();
  if (container.is_complete()) shown.usage = container.record.exit.usage;
  if (!container.is_complete() && with_usage && placement && container.record.has_started())
    shown.usage = node.jobs.usage_of(container);
  shown.oom_killed = shown.usage && shown.usage->oom_kills > 0;
  return shown;
}

void reply_with(const Node& node, const Call& call, const Container& container, bool with_usage) {
  call.reply(json::from(api::ContainerReply{describe(node, container, with_usage)}));
}

void reply_early(const Node& node, const Call& call, const Container& container) {
  call.reply_and_continue(json::from(api::ContainerReply{describe(node, container, false)}));
}

// The helper's one thread must close none of an ordinary user's descriptors, so the worker gets them from
// here. A later request's answer shows that the helper has let go of the socket that they travel in.
Result<> read_logs(Node& node, const Call& call, const std::string& user, const task::ReadLogs& work,
                   const Done& done) {
  if (call.descriptor_count() != op::StartWorker::kCount - 1)
    return fail(Cause::kInvalid, "this call must carry 3 descriptors, not ", call.descriptor_count());
  if (call.from_manager()) {
    start_worker(node.core, user, {work}, call.take_descriptors(), done);
    return {};
  }
  FdPair ends = TRY(make_packet_pair());
  std::vector<Fd> copies;
  while (copies.size() < call.descriptor_count()) copies.push_back(TRY(ends.second.duplicate()));
  const Done hand_over = [call, done,
                          socket = std::make_shared<Fd>(std::move(ends.first))](const Result<>& free) {
    done(free.and_then([&] { return call.send_descriptors(*socket); }));
  };
  const Done started = [=, &node](const Result<>& result) {
    result ? node.core.helper.perform(op::CheckUser{user}, hand_over) : done(result);
  };
  start_worker(node.core, user, {work}, std::move(copies), started, &node.users_workers);
  return {};
}

void answer_when(Node& node, const Call& call, const ContainerPtr& container, std::string action,
                 std::function<Verdict()> judge) {
  wait_on(container, [&node, call, container, action = std::move(action), judge = std::move(judge)] {
    const Verdict verdict = call.is_open() ? judge() : std::nullopt;
    if (verdict && *verdict) reply_with(node, call, *container);
    if (verdict && !*verdict) call.refuse(context(*verdict, action, " ", container->id).error());
    return !call.is_open();
  });
  // A caller that leaves must not leave its waiter behind, however long the container stays as it is.
  if (call.is_open()) {
    call.when_over([weak = std::weak_ptr(container)] {
      if (const auto still = weak.lock()) wake_waiters(still);
    });
  }
}

Verdict has_ended(const Container& container) {
  const bool apart = runtime_of(container).cgroups_are_apart(container);
  return container.is_complete() && (container.record.attempt.released || container.effort.trouble || apart)
             ? kSucceeded
             : std::nullopt;
}

}  // namespace bobbin::daemon
