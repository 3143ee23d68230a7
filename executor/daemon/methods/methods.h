// The API's methods, a file for each group, and what they share.
#pragma once

#include "executor/daemon/methods/node.h"
#include "executor/server/server.h"

namespace bobbin::daemon {

void add_run_method(Server& server, Node& node);
void add_query_methods(Server& server, Node& node);
void add_control_methods(Server& server, Node& node);
void add_resource_methods(Server& server, Node& node);
void add_children_methods(Server& server, Node& node);
void add_docker_methods(Server& server, Node& node);
void add_nodemanager_methods(Server& server, Node& node);
void add_move_methods(Server& server, Node& node);
void add_diagnostic_methods(Server& server, Node& node);
void add_collect_method(Server& server, Node& node);

inline std::string containers_method(std::string_view name) { return text(api::kContainers, ".", name); }

template <class Parameters>
void add_method(Server& server, Node& node, std::string name, Access access,
                Result<> (*method)(Node&, const Call&, const Parameters&)) {
  server.add_method<Parameters>(
      std::move(name), access,
      [&node, method](const Call& call, const Parameters& asked) { return method(node, call, asked); });
}

bool may_see(const Call& call, const ContainerId& id, std::optional<uint32_t> owner);
inline bool may_see(const Call& call, const Container& container) {
  return may_see(call, container.id, container.record.uid);
}
// Oldest first.
std::vector<const Container*> visible_containers(const Node& node, const Call& call);

// Puts a manager's request, such as "a kill", into the timeline.
void note_request(const Call& call, Container& container, std::string_view what);

// Gives the call an empty reply, or a refusal that `action` leads.
Done answer_with_nothing(const Call& call, std::string action);

// Another user's container gets the same answer as one that does not exist.
Result<ContainerPtr> find_visible(const Node& node, const Call& call, const std::string& id);

// As YARN spells it.
std::optional<std::string> yarn_application_id(const Container& container);
api::Container describe(const Node& node, const Container& container, bool with_usage);
void reply_with(const Node& node, const Call& call, const Container& container, bool with_usage = false);
// For a call that wants more than one reply.
void reply_early(const Node& node, const Call& call, const Container& container);

// Starts a worker that writes to the call's three descriptors. Done when it has them.
Result<> read_logs(Node& node, const Call& call, const std::string& user, const task::ReadLogs& work,
                   const Done& done);

// What a waiting call makes of a container: nothing yet, or its result.
using Verdict = std::optional<Result<>>;
inline const Verdict kSucceeded = Result<>();

// Asks `judge` now and after every change to the container, and answers the call with its verdict.
// `action`, such as "pause", leads an error's message.
void answer_when(Node& node, const Call& call, const ContainerPtr& container, std::string action,
                 std::function<Verdict()> judge);

// The end is reported once the cgroups are gone, so that the caller can count on that.
Verdict has_ended(const Container& container);

// Tells the subscribers of the state that it has entered.
void publish_event(const Node& node, const Container& container);

// Sends the signal, as Signal describes, and answers the call.
Result<> signal_container(Node& node, const Call& call, const ContainerPtr& container, int number);

}  // namespace bobbin::daemon
