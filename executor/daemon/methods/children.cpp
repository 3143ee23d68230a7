// The methods on a service's children.
#include "executor/api/children.h"

#include "executor/daemon/methods/methods.h"
#include "executor/daemon/plans/admission.h"
#include "executor/daemon/plans/launch_request.h"
#include "executor/daemon/plans/service_spec.h"
#include "executor/daemon/services/caller.h"
#include "executor/server/interfaces.h"

namespace bobbin::daemon {
namespace {

struct Addressed {
  ContainerPtr container;
  std::shared_ptr<Service> service;
};

// A process that has connected and gone may have been in any container.
bool is_still_there(const ucred& peer) {
  const std::string status = read_path(text("/proc/", peer.pid, "/status"), 1 << 20).value_or("");
  const auto uids = split(keyed_line(status, "Uid:").value_or(""), '\t');
  return contains(uids, text(peer.uid)) && !keyed_line(status, "State:").value_or("Z").starts_with('Z');
}

// Under YARN, many applications may share one Unix user.
Result<Addressed> address(const Node& node, const Call& call, const std::string& id) {
  ContainerPtr container = TRY(find_visible(node, call, id));
  if (container->spec.nodemanager && !call.from_manager()) {
    const ContainerPtr caller = container_holding(node.core, call.peer().pid, [&](const Container& each) {
      return each.spec.user == container->spec.user;
    });
    if (caller ? !of_one_application(*caller, *container) : !is_still_there(call.peer()))
      return fail(Cause::kDenied, "permission denied: ", id, " belongs to another application");
  }
  auto service = TRY(node.services.of(*container));
  return Addressed{std::move(container), std::move(service)};
}

// Asks `judge` now and after every change to the service or its children, until it has a reply.
template <class Judge>
void reply_when(const Call& call, const ContainerPtr& container, Judge judge) {
  wait_on(container, [call, judge = std::move(judge)] {
    if (!call.is_open()) return true;
    const auto reply = judge();
    if (!reply) call.refuse(reply.error());
    if (reply && *reply) call.reply(json::from(**reply));
    return !call.is_open();
  });
  call.when_over([weak = std::weak_ptr(container)] {
    if (const auto still = weak.lock()) wake_waiters(still);
  });
}

Result<> check_within(const api::Limits& child, const api::Limits& service) {
  auto exceeds = [](const auto& asked, const auto& most) { return asked && most && *asked > *most; };
  if (exceeds(child.memory_bytes, service.memory_bytes) || exceeds(child.cpus, service.cpus) ||
      exceeds(child.pids, service.pids))
    return fail(Cause::kInvalid, "a child's limit cannot be above its service's");
  api::Limits checked = child;
  if (checked.pids == 1U) checked.pids.reset();  // a child has no init
  return check_limits(checked);
}

// The child runs where its stand-in would have, and is killed when that ends.
Result<> tie_to_stand_in(const Node& node, const Container& service, const std::string& id, Launch& launch) {
  const ContainerPtr stand_in = node.core.registry.find(TRY(ContainerId::parse(id)));
  if (!stand_in || stand_in->spec.child_of != service.id.str() || stand_in->is_complete() ||
      !of_one_application(*stand_in, service))
    return fail(Cause::kDenied, "permission denied: ", id,
                " is not a container of the service's application that names it");
  launch.container = id;
  launch.work_dir = stand_in->record.work_dir;
  launch.token = text(stand_in->record.arrival);
  launch.count = 1;
  launch.local = true;
  return {};
}

Result<Launch> admit_launch(const Node& node, const Container& service,
                            const api::StartChildrenParameters& asked) {
  TRY(context(ContainerId::parse(asked.group), "the group's name"));
  TRY(check_command(asked.command, asked.environment));
  TRY(check_within(asked.limits, service.spec.limits));
  TRY(check_token(asked.token));
  Launch launch{
      0,           asked.count, asked.group, asked.command, asked.environment, to_limits(asked.limits),
      asked.local, asked.token};
  if (asked.container) TRY(tie_to_stand_in(node, service, *asked.container, launch));
  return launch;
}

Result<std::optional<api::StartChildrenReply>> outcome_of_launch(const Family& family, uint32_t first) {
  const auto found = family.launches().find(first);
  if (found == family.launches().end())
    return fail(Cause::kState, "the children have ended and been forgotten");
  const Launch& launch = found->second;
  if (!launch.outcome) return std::nullopt;
  return api::StartChildrenReply{launch.group, first, launch.count, launch.outcome->exit_status,
                                 launch.outcome->diagnostics};
}

// One that comes while the service is on its way waits for it to be ready.
Result<> start(Node& node, const Call& call, const api::StartChildrenParameters& asked) {
  const Addressed found = TRY(address(node, call, asked.id));
  const std::string action = text("start children of ", asked.id);
  const Launch launch = TRY(context(admit_launch(node, *found.container, asked), action));
  const auto first = std::make_shared<std::optional<uint32_t>>();
  reply_when(call, found.container,
             [found, launch, first, action,
              end_on_failure = asked.end_on_failure]() -> Result<std::optional<api::StartChildrenReply>> {
               if (found.container->record.is_waiting() || found.container->state() == State::kStarting)
                 return std::nullopt;
               if (const Launch* repeated = found.service->family().launch_with(launch.token))
                 *first = repeated->first;
               if (!*first) *first = TRY(context(found.service->start(launch, end_on_failure), action));
               return outcome_of_launch(found.service->family(), first->value_or(0));
             });
  return {};
}

Result<> wait_for_children(Node& node, const Call& call, const api::Selection& asked) {
  const Addressed found = TRY(address(node, call, asked.id));
  reply_when(call, found.container, [service = found.service, asked] {
    return context(service->family().outcome_of(asked), "wait for children of ", asked.id);
  });
  return {};
}

Result<> stop(Node& node, const Call& call, const api::StopChildrenParameters& asked) {
  const api::Selection selection{asked.id, asked.child, asked.group};
  TRY(context(TRY(address(node, call, asked.id)).service->stop(selection, asked.force), "stop children of ",
              asked.id));
  return wait_for_children(node, call, selection);
}

Result<> list_children(Node& node, const Call& call, const api::IdParameters& asked) {
  call.reply(json::from(TRY(address(node, call, asked.id)).service->describe()));
  return {};
}

Result<> child_logs(Node& node, const Call& call, const api::ChildLogsParameters& asked) {
  const auto [container, service] = TRY(address(node, call, asked.id));
  TRY(service->family().outcome_of({.child = asked.child}));
  const std::string& directory = container->record.log_dir;
  if (directory.empty())
    return fail(Cause::kState, container->id,
                " has no logs: its children's output goes to the client that ran it");
  return read_logs(node, call, container->spec.user, {directory, false, api::child_log_prefix(asked.child)},
                   [call](const Result<>& started) {
                     started ? call.reply(json::from(api::Nothing{})) : call.refuse(started.error());
                   });
}

}  // namespace

void add_children_methods(Server& server, Node& node) {
  server.add_interface(api::kChildren, interface_description(api::kChildren));
  auto add = [&](std::string_view name, auto* method) {
    add_method(server, node, api::children_method(name), Access::kAnyone, method);
  };
  // A stand-in waits for as long as its child lives, and a user may have any number.
  server.set_guests([&node](const ucred& peer) {
    const auto stand_in = container_holding(
        node.core, peer.pid, [](const Container& each) { return each.spec.child_of.has_value(); });
    return stand_in ? stand_in->id.str() : "";
  });
  add("Start", &start);
  add("Stop", &stop);
  add("Wait", &wait_for_children);
  add("List", &list_children);
  add("Logs", &child_logs);
}

}  // namespace bobbin::daemon
