// The methods that a container's owner may call too.
#include <unistd.h>

#include <list>

#include "common/clock.h"
#include "common/paths.h"
#include "executor/daemon/methods/methods.h"
#include "executor/daemon/runtime/workers.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

Result<> list(Node& node, const Call& call, const api::ListParameters& asked) {
  api::ListReply reply;
  for (const Container* container : visible_containers(node, call))
    reply.containers.push_back(describe(node, *container, asked.usage));
  call.reply(json::from(reply));
  return {};
}

Result<> status(Node& node, const Call& call, const api::IdParameters& asked) {
  reply_with(node, call, *TRY(find_visible(node, call, asked.id)), true);
  return {};
}

Result<> wait(Node& node, const Call& call, const api::IdParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  answer_when(node, call, container, "wait for", [container] { return has_ended(*container); });
  return {};
}

Result<> logs(Node& node, const Call& call, const api::LogsParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  const std::string& directory = container->record.log_dir;
  if (directory.empty())
    return fail(Cause::kState, container->id, " has no logs: its output goes to the client that ran it");
  return read_logs(node, call, container->spec.user, {directory, asked.follow},
                   [&node, call, container](const Result<>& started) {
                     started ? reply_with(node, call, *container)
                             : call.refuse(context(started, "read the logs of ", container->id).error());
                   });
}

Result<> get_daemon(Node& node, const Call& call, const api::Nothing& /*none*/) {
  auto shown = [](scheduler::Resources amount) {
    return api::Resources{amount.memory, static_cast<double>(amount.millicpus) / 1000};
  };
  const uint64_t count =
      call.from_manager() ? node.core.registry.census().total() : visible_containers(node, call).size();
  call.reply(json::from(api::DaemonReply{getpid(), node.core.helper.pid(), paths::kVersion, count,
                                         shown(node.core.settings.policy.capacity),
                                         shown(node.scheduler.allocated())}));
  return {};
}

Result<> events(Node& node, const Call& call, const api::Nothing& /*none*/) {
  if (!call.wants_more()) return fail(Cause::kInvalid, "Events is a stream: call it with \"more\": true");
  call.when_over([&node, place = node.subscribers.insert(node.subscribers.end(), call)] {
    node.subscribers.erase(place);
  });
  call.reply_and_continue(json::from(api::EventReply{}));
  return {};
}

}  // namespace

void publish_event(const Node& node, const Container& container) {
  if (node.subscribers.empty()) return;
  const Record& record = container.record;
  const api::Event event{format_time(now_ms()), container.id.str(), container.spec.user,
                         record.state,          record.exit.status, record.diagnostics};
  for (const Call& call : node.subscribers) {
    if (may_see(call, container)) call.reply_and_continue(json::from(api::EventReply{event}));
  }
}

void add_query_methods(Server& server, Node& node) {
  add_method(server, node, containers_method("List"), Access::kAnyone, list);
  add_method(server, node, containers_method("Status"), Access::kAnyone, status);
  add_method(server, node, containers_method("Wait"), Access::kAnyone, wait);
  add_method(server, node, containers_method("Logs"), Access::kAnyone, logs);
  add_method(server, node, containers_method("GetDaemon"), Access::kAnyone, get_daemon);
  add_method(server, node, containers_method("Events"), Access::kAnyone, events);
  add_diagnostic_methods(server, node);
}

}  // namespace bobbin::daemon
