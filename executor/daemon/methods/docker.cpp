// The methods on images, and those behind container-executor's Docker forms.
#include <csignal>

#include "executor/daemon/methods/methods.h"

namespace bobbin::daemon {
namespace {

Images::Listed answer_with_images(const Call& call) {
  return [call](const Result<api::ImagesReply>& reply) {
    reply ? call.reply(json::from(*reply)) : call.refuse(reply.error());
  };
}

Result<> list_images(Node& node, const Call& call, const api::Nothing& /*none*/) {
  node.images.list(answer_with_images(call));
  return {};
}

Result<> prune_images(Node& node, const Call& call, const api::Nothing& /*none*/) {
  node.images.prune(answer_with_images(call));
  return {};
}

void say(const Call& call, const Result<std::string>& output) {
  output ? call.reply(json::from(api::OutputReply{*output})) : call.refuse(output.error());
}

Result<> load_images(Node& node, const Call& call, const api::LoadImagesParameters& asked) {
  return node.preparation.load_for(asked, [call](const Result<std::string>& id) { say(call, id); });
}

// Docker's word for a paused container is one that a NodeManager would neither kill nor remove.
std::string status_line(const Container& container, DockerVerb verb) {
  return text(container.is_complete() ? "exited" : "running",
              verb == DockerVerb::kStatus ? "" : "," + container.record.image->config.stop_signal, "\n");
}

void end_container(Node& node, const Call& call, const ContainerPtr& container,
                   std::chrono::milliseconds grace) {
  node.driver.tell(container, event::Kill{grace});
  answer_when(node, call, container, "end", [container]() -> Verdict {
    if (container->is_complete() && container->effort.trouble) return Failure(*container->effort.trouble);
    return container->is_complete() && container->record.attempt.released ? kSucceeded : std::nullopt;
  });
}

// A NodeManager sends a signal this way only to end the container, and does not resume it first.
Result<> send_stop_signal(Node& node, const Call& call, const ContainerPtr& container, int number) {
  TRY(signal_container(node, call, container, number));
  if (container->state() != State::kKilling) (void)node.driver.request(container, event::Resume{});
  return {};
}

// The daemon knows its own containers better than the engine does. Any other was started by Hadoop's
// executor.
Result<> docker(Node& node, const Call& call, const api::DockerParameters& asked) {
  const ContainerPtr container =
      node.core.registry.find(ContainerId::parse(asked.subject).value_or(ContainerId()));
  const bool own = container && container->spec.nodemanager && container->spec.nodemanager->docker;
  const uint16_t number = parse_number<uint16_t>(asked.detail).value_or(0);
  if (own && asked.verb == DockerVerb::kKill) return send_stop_signal(node, call, container, number);
  if (own && (asked.verb == DockerVerb::kStatus || asked.verb == DockerVerb::kStatusAndStopSignal)) {
    say(call, status_line(*container, asked.verb));
  } else if (own && (asked.verb == DockerVerb::kStop || asked.verb == DockerVerb::kRemove)) {
    end_container(node, call, container, std::chrono::seconds(asked.verb == DockerVerb::kStop ? number : 0));
  } else if (asked.verb == DockerVerb::kPull && is_image_id(asked.subject)) {
    say(call, "");
  } else {
    node.core.helper.ask(op::Docker{asked.verb, asked.subject, asked.detail}, {},
                         [call](const Result<Reply>& reply) {
                           say(call, reply.map([](const Reply& each) { return each.output; }));
                         });
  }
  return {};
}

Result<> shell(Node& node, const Call& call, const api::ShellParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  if (container->state() != State::kRunning)
    return fail(Cause::kState, "the container is ", name_of(container->state()));
  node.core.helper.ask(op::DockerShell{container->id, asked.shell}, call.take_descriptors(),
                       [call](const Result<Reply>& reply) {
                         reply ? call.reply(json::from(api::ShellReply{static_cast<int32_t>(reply->value)}))
                               : call.refuse(reply.error());
                       });
  return {};
}

}  // namespace

void add_docker_methods(Server& server, Node& node) {
  add_method(server, node, containers_method("ListImages"), Access::kManagers, list_images);
  add_method(server, node, containers_method("PruneImages"), Access::kManagers, prune_images);
  add_method(server, node, api::nodemanager_method("LoadImages"), Access::kManagers, load_images);
  add_method(server, node, api::nodemanager_method("Docker"), Access::kManagers, docker);
  add_method(server, node, api::nodemanager_method("Shell"), Access::kManagers, shell);
}

}  // namespace bobbin::daemon
