#include "executor/daemon/moves/launch_context.h"

#include "executor/daemon/plans/versions.h"
#include "executor/daemon/resources/upgrader.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

bool is_linked(const Resource& resource) { return resource.role == Role::kLinked; }

std::string obstacle_in_view(const View& view, const api::NodeManagerLaunch& launch) {
  for (const api::LocalResource& old : view.links) {
    const auto found = std::find_if(launch.links.begin(), launch.links.end(),
                                    [&](const auto& each) { return each.name == old.name; });
    if (found == launch.links.end() || split_path(found->url).name != split_path(old.url).name)
      return text("the new container lacks the origin's local resource ", quote(old.name));
  }
  return "";
}

// Those that the job cannot start without, or the rest. Of two for one name, the later counts.
std::vector<api::LocalResource> requests_for(const std::vector<Resource>& resources, bool needed) {
  std::map<std::string, std::string> urls;
  for (const Resource& each : resources) {
    if (needed == (is_linked(each) || (each.initial && each.is_pending()))) urls[each.name] = each.url;
  }
  std::vector<api::LocalResource> requests;
  requests.reserve(urls.size());
  for (const auto& [name, url] : urls) requests.push_back({name, url});
  return requests;
}

// Each lies in its entry's directory, which the job is to see at the old path. The node's own cache moves
// aside.
void pin_to_old_paths(const LaunchContext& launch_context, ResourcePart& part) {
  for (const Resource& old : launch_context.resources) {
    if (!is_linked(old)) continue;
    for (Resource& each : part.list) {
      if (each.name == old.name && each.initial) each.seen_at = old.seen_at;
    }
    if (old.seen_at.starts_with(part.cache_mount + "/"))
      part.cache_mount = text(kMovableCache, "-", random_hex(8));
  }
}

}  // namespace

// An upgrade that could be rolled back is committed by the journey.
LaunchContext launch_context_of(const Container& container) {
  const Record& record = container.record;
  LaunchContext launch_context{container.spec,
                               record.arrival,
                               record.uid.value_or(0),
                               record.starts,
                               {},
                               record.cache_dir,
                               record.resources->cache_mount,
                               record.moves->view,
                               Machine::this_one()};
  launch_context.offers_files = record.starts > 0 && container.terms.has_own_directories;
  api::Spec& spec = launch_context.spec;
  spec.command = container.command();
  if (record.image->is_upgraded)
    std::tie(spec.image, spec.image_layout) = std::tie(record.image->name, record.image->layout);
  spec.token.clear();
  spec.origin.reset();
  if (spec.nodemanager && !launch_context.view)
    launch_context.view =
        View{spec.nodemanager->work_dir, spec.nodemanager->log_dir, spec.nodemanager->links};
  for (Resource each : record.resources->list) {
    if (!is_linked(each) && each.role != Role::kStaged && !each.is_pending()) continue;
    if (!each.is_pending() && container.terms.has_fixed_paths)
      each.seen_at = link_to(record, container.terms, each).target;
    each.aside.clear();
    launch_context.resources.push_back(std::move(each));
  }
  return launch_context;
}

std::string obstacle_to_freeze(const Container& container) {
  if (container.state() != State::kPaused &&
      (container.state() != State::kRunning || container.record.pause.by))
    return text("it is ", name_of(container.state()));
  return container.update ? "an update is under way" : "";
}

std::string obstacle_to_dump(const Container& container) {
  const Record& record = container.record;
  const auto& nodemanager = container.spec.nodemanager;
  if (container.terms.needs_image) return "it is a Docker container";
  if (container.is_service()) return "it is a service, whose children are not saved";
  if (!container.is_movable())
    return text("it is not movable: start it with ",
                nodemanager ? "BOBBIN_MOVABLE=1, or set yarn.isolation=movable" : "`bobbin run --movable`");
  if (container.terms.is_foreground) return "it runs in the foreground, on its client's streams";
  if (std::string obstacle = obstacle_to_freeze(container); !obstacle.empty()) return obstacle;
  if (has_pending(*record.resources)) return "a resource is on its way to it";
  if (Upgrader::is_on_probation(container)) return "its upgrade is on probation: `bobbin commit` ends that";
  const size_t count =
      nodemanager ? nodemanager->links.size()
                  : std::count_if(record.resources->list.begin(), record.resources->list.end(), is_linked);
  return count > kMaxCarriedResources ? text("it has more than ", kMaxCarriedResources, " resources") : "";
}

std::string obstacle_to_restore(const LaunchContext& launch_context, uint32_t uid, const Container* launch) {
  if (!launch_context.obstacle.empty()) return printable(launch_context.obstacle);
  if (launch_context.uid != uid)
    return text("user ", quote(launch_context.spec.user), " had uid ", launch_context.uid, ", and has ", uid,
                " here");
  if (auto lacking = Machine::this_one().lacks(launch_context.machine); !lacking.empty()) return lacking;
  if (launch == nullptr || !launch->spec.nodemanager) return "";
  if (!launch->is_movable()) return "the new container is not movable";
  return obstacle_in_view(launch_context.view.value_or(View{}), *launch->spec.nodemanager);
}

Result<> carry_resources(const LaunchContext& launch_context, bool restoring, const Cache& cache,
                         const std::string& cache_dir, ResourcePart& part) {
  const auto& resources = launch_context.resources;
  const bool all_here = launch_context.cache_dir == cache_dir &&
                        std::all_of(resources.begin(), resources.end(),
                                    [&](const Resource& each) { return cache.holds(each.path); });
  if (restoring) part.cache_mount = launch_context.cache_mount;
  if (restoring && all_here) {
    part.list = resources;
    for (Resource& each : part.list) {
      part.last = std::max(part.last, each.number);
      if (each.seen_at == part.cache_mount + each.path.substr(cache_dir.size())) each.seen_at.clear();
    }
    return {};
  }
  part.list.clear();
  for (const bool needed : {true, false}) TRY(add_resources(part, requests_for(resources, needed), needed));
  if (restoring) pin_to_old_paths(launch_context, part);
  return {};
}

Result<> check_resources_alike(const LaunchContext& launch_context, const Record& record) {
  for (const Resource& old : launch_context.resources) {
    for (const Resource& each : record.resources->list) {
      if (!is_linked(old) || !is_linked(each) || each.name != old.name) continue;
      if (each.total_bytes != old.total_bytes)
        return fail(Cause::kState, "resource ", quote(each.name), " had ", old.total_bytes, " bytes, and ",
                    without_secrets(each.url), " now gives ", each.total_bytes);
      if (each.checksum != old.checksum && !each.checksum.empty() && !old.checksum.empty())
        return fail(Cause::kState, "resource ", quote(each.name),
                    " would change: ", without_secrets(each.url), " now gives other bytes");
    }
  }
  return {};
}

}  // namespace bobbin::daemon
