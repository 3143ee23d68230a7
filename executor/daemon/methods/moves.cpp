// The methods of io.bobbin.Moves.
#include "executor/api/moves.h"

#include "executor/daemon/methods/methods.h"
#include "executor/daemon/plans/admission.h"
#include "executor/server/interfaces.h"

namespace bobbin::daemon {
namespace {

const Error kClientGone{"it was cancelled: its client has gone"};

void follow(Node& node, const Call& call, const ContainerPtr& container, const std::string& action) {
  answer_when(node, call, container, action,
              [&node, call, container, shown = std::string()]() mutable -> Verdict {
                Verdict verdict = verdict_on_move(*container);
                const std::string now = json::print(json::from(container->record.moves->report)) +
                                        container->effort.waiting_for.value_or("");
                if (!verdict && call.wants_more() && std::exchange(shown, now) != now)
                  reply_early(node, call, *container);
                return verdict;
              });
}

// The container of an earlier call with this token, which its daemon did not live to answer.
ContainerPtr find_by_token(const Node& node, const std::string& token) {
  for (const auto& [id, container] : node.core.registry.all()) {
    if (!token.empty() && container->record.moves->token == token) return container;
  }
  return nullptr;
}

Result<> checkpoint(Node& node, const Call& call, const api::CheckpointParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  std::vector<Fd> exported = call.take_descriptors();
  if (exported.size() > 1) return fail(Cause::kInvalid, "this call carries at most one descriptor");
  TRY(check_token(asked.token));
  if (asked.for_shutdown && node.parking.keep_for_shutdown(container))
    return reply_with(node, call, *container), Result<>();
  if (asked.token.empty() || container->record.moves->token != asked.token)
    TRY(context(
        node.departures.checkpoint(container, asked, std::move(exported),
                                   asked.for_shutdown ? api::SavedFor::kShutdown : api::SavedFor::kRequest),
        "checkpoint ", container->id));
  call.when_over([&node, container, name = container->record.moves->name()] {
    if (container->record.is_in_transit(name)) (void)node.departures.give_up(container, kClientGone.message);
  });
  follow(node, call, container, "checkpoint");
  return {};
}

Result<> bring(Node& node, const Call& call, Wish wish, const std::string& action,
               const ContainerPtr& own = nullptr) {
  const std::string subject = wish.origin.id.empty() ? action : text(action, " ", printable(wish.origin.id));
  ArrivalPtr arrival;
  if (const ContainerPtr earlier = find_by_token(node, wish.token)) {
    arrival = node.arrivals.find(earlier->id.str());
    follow(node, call, earlier, action);
  } else {
    arrival = TRY(
        context(node.arrivals.pull(std::move(wish),
                                   [&node, call, action, subject, own](const Result<ContainerPtr>& taken) {
                                     if (!taken && own) node.parking.give_up(own, taken.error());
                                     taken ? follow(node, call, *taken, action)
                                           : call.refuse(context(taken, subject).error());
                                   }),
                subject));
  }
  if (arrival) call.when_over([&node, arrival] { (void)node.arrivals.give_up(arrival, kClientGone); });
  return {};
}

Result<> restore(Node& node, const Call& call, const api::RestoreParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  if (find_by_token(node, asked.token)) return bring(node, call, {{asked.id}, asked.token}, "restore");
  if (node.parking.put_off(container)) return reply_with(node, call, *container), Result<>();
  auto wish = wish_to_restore(*container, asked);
  if (!wish) node.parking.give_up(container, wish.error());
  return bring(node, call, TRY(context(std::move(wish), "restore ", container->id)), "restore", container);
}

Result<> import(Node& node, const Call& call, const api::ImportParameters& asked) {
  Wish wish{{asked.new_id.value_or(""), "", api::MoveMode::kLive, asked.deadline_ms},
            asked.token,
            nullptr,
            call.take_descriptors()};
  if (wish.file.size() != 1)
    return fail(Cause::kInvalid, "this call must carry 1 descriptor, not ", wish.file.size());
  return bring(node, call, std::move(wish), "restore");
}

Result<> relocate(Node& node, const Call& call, const api::RelocateParameters& asked) {
  return bring(node, call, {asked.origin, asked.token}, "relocate");
}

// A call that is repeated may find the move under way, or over.
Result<> send_away(Node& node, const Call& call, const api::SendAwayParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  TRY(Address::parse(asked.to));
  const auto& own = node.core.settings.listen;
  if (!own)
    return fail(Cause::kConfiguration,
                "no node can pull from this one: run `bobbin setup --checkpoints --listen PORT`");
  if (container->record.moves->report.kind == api::MoveKind::kOut &&
      (container->record.moves->transit || !container->record.moves->left_by.empty())) {
    follow(node, call, container, "move");
    return {};
  }
  const mover::Invitation invitation{asked.id, own->port, asked.mode, asked.deadline_ms,
                                     asked.break_connections};
  const MoverPtr mover = Mover::start(node.core, {.peer = asked.to, .greeting = {.invitation = invitation}});
  mover->listen({}, [&node, call, container, to = asked.to](const Result<json::Value>& report) {
    if (!report) return call.refuse(context(report, "move ", container->id, " to ", to).error());
    answer_when(node, call, container, "move", [container] { return has_ended(*container); });
  });
  call.when_over([mover] { mover->stop(); });
  return {};
}

Result<> cancel(Node& node, const Call& call, const api::IdParameters& asked) {
  const std::string why = "it was cancelled";
  const ArrivalPtr arrival = node.arrivals.find(asked.id);
  if (arrival && !arrival->container) {
    TRY(node.arrivals.give_up(arrival, {why}));
    call.reply(json::from(api::ContainerReply{}));
    return {};
  }
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  if (!container->record.moves->transit)
    return fail(Cause::kState, "cancel ", container->id, ": it is not being moved");
  TRY(context(arrival ? node.arrivals.give_up(arrival, {why}) : node.departures.give_up(container, why),
              "cancel ", container->id));
  answer_when(node, call, container, "cancel",
              [container] { return verdict_on_move(*container) ? kSucceeded : std::nullopt; });
  return {};
}

Result<> settle_move(Node& node, const Call& call, const api::SettleParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  if (!asked.moved) return fail(Cause::kInvalid, "settle ", container->id, ": say whether it has moved");
  const ArrivalPtr arrival = container->record.moves->transit ? node.arrivals.find(asked.id) : nullptr;
  if (arrival && *asked.moved != (container->record.move_step() == Step::kArrived))
    return fail(Cause::kState, "settle ", container->id, ": this is the target, where it has ",
                *asked.moved ? "not " : "", "arrived");
  TRY(context(arrival ? node.arrivals.settle(arrival) : node.departures.settle(container, *asked.moved),
              "settle ", container->id));
  answer_when(node, call, container, "settle",
              [container] { return verdict_on_move(*container) ? kSucceeded : std::nullopt; });
  return {};
}

Result<> open_or_close(Node& /*node*/, const Call& call, const api::SetOpenParameters& asked) {
  return set_open(asked.open).map([&] { call.reply(json::from(api::Nothing{})); });
}

}  // namespace

void add_move_methods(Server& server, Node& node) {
  server.add_interface(api::kMoves, interface_description(api::kMoves));
  auto add = [&](std::string_view name, auto* method) {
    add_method(server, node, api::moves_method(name), Access::kManagers, method);
  };
  add("Checkpoint", &checkpoint);
  add("Restore", &restore);
  add("Import", &import);
  add("Relocate", &relocate);
  add("SendAway", &send_away);
  add("Cancel", &cancel);
  add("Settle", &settle_move);
  add("SetOpen", &open_or_close);
}

}  // namespace bobbin::daemon
