// The methods on resources, the cache and upgrades.
#include "executor/api/nodemanager.h"
#include "executor/daemon/methods/methods.h"
#include "executor/daemon/plans/versions.h"

namespace bobbin::daemon {
namespace {

std::set<std::string> pending_names(const Container& container) {
  std::set<std::string> names;
  for (const Resource& each : container.record.resources->list) {
    if (each.is_pending()) names.insert(each.name);
  }
  return names;
}

// A worker reads its user's files whatever their categories.
Result<> check_sources_of_job(const std::vector<api::LocalResource>& resources) {
  for (const api::LocalResource& each : resources) {
    if (const auto source = Source::parse(each.url); source && source->scheme == Scheme::kFile)
      return fail(Cause::kDenied, "under SELinux a job cannot localize a local file: copy ", quote(each.url),
                  " instead");
  }
  return {};
}

Result<> localize(Node& node, const Call& call, const api::LocalizeParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  if (!call.job_level().empty()) TRY(check_sources_of_job(asked.resources));
  TRY(context(node.localization.add(container, asked.resources), "localize into ", container->id));
  answer_when(node, call, container, "localize into", [&node, call, container, asked]() -> Verdict {
    const auto pending = pending_names(*container);
    const bool waits =
        asked.wait && std::any_of(asked.resources.begin(), asked.resources.end(),
                                  [&](const auto& each) { return pending.contains(each.name); });
    if (waits && call.wants_more())
      call.in_turn([&node, call, container] { reply_early(node, call, *container); });
    return waits ? std::nullopt : kSucceeded;
  });
  return {};
}

Verdict restart_verdict(const Container& container, bool sit_out_probation) {
  const Record& record = container.record;
  if (container.state() == State::kReinitializing || container.state() == State::kKilling)
    return std::nullopt;
  if (container.is_complete() && !container.record.has_started())
    return fail(Cause::kState, "the container ended with status ", record.exit.status, ": ",
                record.diagnostics);
  if (!record.upgrade->failure.empty()) return fail(Cause::kState, record.upgrade->failure);
  if (container.is_complete() &&
      (record.upgrade->restart == Restart::kStopping || (sit_out_probation && record.exit.status != 0)))
    return fail(Cause::kState, "the container ended first, with status ", record.exit.status);
  return sit_out_probation && Upgrader::is_on_probation(container) ? std::nullopt : kSucceeded;
}

bool repeats(const Container& container, const std::string& token) {
  return !token.empty() && token == container.record.upgrade->token;
}

Result<> begin_upgrade(Node& node, const Call& call, const ContainerPtr& container,
                       const api::UpgradeParameters& asked, const std::optional<ImagePart>& image) {
  if (!repeats(*container, asked.token)) TRY(node.upgrader.upgrade(container, asked, image));
  answer_when(node, call, container, "upgrade",
              [container, wait = asked.wait] { return restart_verdict(*container, wait); });
  return {};
}

// Half of a new version is worse than none, so it waits for what is still on its way.
void upgrade_when_localized(Node& node, const Call& call, const ContainerPtr& container,
                            const api::UpgradeParameters& asked) {
  if (!call.is_open()) return;
  if (!has_pending(*container->record.resources) || repeats(*container, asked.token)) {
    const auto begin = [=, &node, last = container->record.resources->last](
                           const Result<std::optional<ImagePart>>& image) {
      if (!call.is_open()) return;
      if (container->record.resources->last != last)
        return upgrade_when_localized(node, call, container, asked);
      const auto begun =
          image.and_then([&](const auto& next) { return begin_upgrade(node, call, container, asked, next); });
      if (!begun) call.refuse(context(begun, "upgrade ", container->id).error());
    };
    return repeats(*container, asked.token) ? begin(std::nullopt)
                                            : node.preparation.load_next(container, asked, begin);
  }
  wait_on(container, [&node, call, container, asked] {
    if (call.is_open() && has_pending(*container->record.resources)) {
      if (call.wants_more()) reply_early(node, call, *container);
      return false;
    }
    node.core.loop.post([=, &node] { upgrade_when_localized(node, call, container, asked); });
    return true;
  });
}

Result<> upgrade(Node& node, const Call& call, const api::UpgradeParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  if (!repeats(*container, asked.token))
    TRY(context(Upgrader::check_restartable(*container), "upgrade ", container->id));
  upgrade_when_localized(node, call, container, asked);
  return {};
}

Result<> roll_back(Node& node, const Call& call, const api::RollbackParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  if (!repeats(*container, asked.token))
    TRY(context(node.upgrader.roll_back(container, asked.token), "roll back ", container->id));
  answer_when(node, call, container, "roll back", [container] { return restart_verdict(*container, false); });
  return {};
}

Result<> commit(Node& node, const Call& call, const api::IdParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  TRY(context(node.upgrader.commit(container), "commit ", container->id));
  reply_with(node, call, *container);
  return {};
}

// A user's part of the cache is a directory of theirs, so the daemon needs no look-up to know its uid.
bool owns(const Call& call, const CacheEntry& entry) {
  struct stat status {};
  return stat(split_path(entry.directory).parent.c_str(), &status) == 0 && status.st_uid == call.peer().uid;
}

Result<> list_cache(Node& node, const Call& call, const api::Nothing& /*none*/) {
  call.reply(json::from(node.cache.describe([&](const CacheEntry& entry) {
    return call.from_manager() || entry.visibility == Visibility::kPublic || owns(call, entry);
  })));
  return {};
}

Result<> prune_cache(Node& node, const Call& call, const api::Nothing& /*none*/) {
  node.cache.prune([&](const CacheEntry& entry) { return call.from_manager() || owns(call, entry); },
                   [call](const Result<api::CacheReply>& pruned) {
                     pruned ? call.reply(json::from(*pruned))
                            : call.refuse(context(pruned, "prune the cache").error());
                   });
  return {};
}

// A name that is taken is left for the NodeManager's next launch to swap.
void add_link(Node& node, const Call& call, const ContainerPtr& container, const Link& link) {
  Worker::start(node.core, op::SetLinks{container->id}, seal(task::Task{task::AddLinks{{link}}}),
                [call, container](const Result<task::Answer>& answer) {
                  const auto made = context(outcome_of_item(answer, 0), "link into ", container->id);
                  made ? call.reply(json::from(api::Nothing{})) : call.refuse(made.error());
                });
}

Result<> link(Node& node, const Call& call, const api::LinkParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  TRY(check_resource_name(asked.name));
  if (!container->spec.nodemanager) return fail(Cause::kState, "no NodeManager launched ", container->id);
  if (container->is_complete()) return fail(Cause::kNoSuchContainer, container->id, " is not running");
  wait_on(container, [&node, call, container, wanted = Link{asked.name, asked.target}] {
    if (container->record.has_started() || container->is_complete()) add_link(node, call, container, wanted);
    return container->record.has_started() || container->is_complete();
  });
  return {};
}

}  // namespace

void add_resource_methods(Server& server, Node& node) {
  add_method(server, node, containers_method("Localize"), Access::kAnyone, localize);
  add_method(server, node, containers_method("Upgrade"), Access::kManagers, upgrade);
  add_method(server, node, containers_method("Rollback"), Access::kManagers, roll_back);
  add_method(server, node, containers_method("Commit"), Access::kManagers, commit);
  add_method(server, node, containers_method("ListCache"), Access::kAnyone, list_cache);
  add_method(server, node, containers_method("PruneCache"), Access::kAnyone, prune_cache);
  add_method(server, node, api::nodemanager_method("Link"), Access::kManagers, link);
}

}  // namespace bobbin::daemon
