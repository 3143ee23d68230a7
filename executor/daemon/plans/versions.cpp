#include "executor/daemon/plans/versions.h"

#include <map>
#include <set>

#include "executor/tasks/source.h"

namespace bobbin::daemon {
namespace {

using api::LocalizationState;

Resource* find_in_role(Progress& progress, const std::string& name, Role role) {
  for (Resource& each : progress.resources) {
    if (each.role == role && each.name == name) return &each;
  }
  return nullptr;
}

Result<> check_request(const std::vector<api::LocalResource>& asked) {
  std::set<std::string> names;
  for (const auto& each : asked) {
    TRY(check_resource_name(each.name));
    TRY(context(Source::parse(each.url), "resource ", quote(each.name)));
    if (!names.insert(each.name).second)
      return fail(Cause::kInvalid, "the resource name ", quote(each.name), " is given twice");
  }
  return {};
}

Result<> check_none_nested(const std::vector<Resource>& resources) {
  std::set<std::string> names;
  for (const Resource& each : resources) {
    if (each.state != LocalizationState::kFailed) names.insert(each.name);
  }
  for (const auto& name : names) {
    const auto beneath = names.lower_bound(name + "/");
    if (beneath != names.end() && beneath->starts_with(name + "/"))
      return fail(Cause::kInvalid, "resource ", quote(*beneath), " would lie inside resource ", quote(name));
  }
  return {};
}

Result<> check_room(const std::vector<Resource>& resources) {
  constexpr size_t kMaxBytes = 4 << 20;
  std::set<std::string_view> names;
  size_t bytes = 0;
  size_t pending = 0;
  for (const Resource& each : resources) {
    names.insert(each.name);
    bytes += each.name.size() + each.url.size();
    pending += each.is_pending() ? 1 : 0;
  }
  if (std::max(names.size(), pending) <= kMaxResources && bytes <= kMaxBytes) return {};
  return fail(Cause::kInvalid, "a container has at most ", kMaxResources,
              " resources, with 4 MiB of names and URLs: put the rest in an archive");
}

// The job did not have it when it last started.
bool came_since_upgrade(const Progress& progress, const Resource& resource) {
  return resource.role == Role::kLinked && !resource.initial && resource.number > progress.upgraded_through;
}

}  // namespace

Result<> add_resources(Progress& progress, const std::vector<api::LocalResource>& asked, bool initial) {
  TRY(check_request(asked));
  std::map<std::string_view, const Resource*> latest;
  for (const Resource& each : progress.resources) latest[each.name] = &each;
  std::vector<Resource> all = progress.resources;
  uint32_t number = progress.last_resource;
  for (const auto& each : asked) {
    const Resource* last = latest[each.name];
    const bool on_its_way = last != nullptr && last->is_pending() && last->path.empty();
    if (on_its_way && last->url == each.url) continue;
    if (on_its_way && !last->initial)
      std::erase_if(all, [&](const Resource& old) { return old.number == last->number; });
    all.push_back({++number, each.name, each.url, initial, progress.last_resource + 1});
  }
  TRY(check_none_nested(all));
  TRY(check_room(all));
  progress.resources = std::move(all);
  progress.last_resource = number;
  return {};
}

bool has_pending(const Progress& progress) {
  return std::any_of(progress.resources.begin(), progress.resources.end(),
                     [](const Resource& each) { return each.is_pending(); });
}

Resource* find_resource(Progress& progress, uint32_t number) {
  const auto found = std::partition_point(progress.resources.begin(), progress.resources.end(),
                                          [&](const Resource& each) { return each.number < number; });
  return found != progress.resources.end() && found->number == number ? &*found : nullptr;
}

std::vector<uint32_t> ready_to_link(const Progress& progress, size_t most) {
  std::set<std::string_view> seen;
  std::vector<uint32_t> ready;
  for (const Resource& each : progress.resources) {
    if (each.is_pending() && seen.insert(each.name).second && !each.path.empty() && ready.size() < most)
      ready.push_back(each.number);
  }
  return ready;
}

Link link_to(const Container& container, const Resource& resource) {
  if (!container.sees_fixed_paths()) return {resource.name, resource.path};
  if (!resource.seen_at.empty()) return {resource.name, resource.seen_at};
  return {resource.name,
          container.progress.cache_mount + resource.path.substr(container.progress.cache_dir.size())};
}

void settle(Progress& progress, uint32_t number, const Result<bool>& linked) {
  Resource* resource = find_resource(progress, number);
  if (resource == nullptr) return;
  resource->state = linked ? LocalizationState::kCompleted : LocalizationState::kFailed;
  resource->diagnostics = linked ? "" : linked.error().message;
  if (!linked) resource->path.clear();
  const std::string name = resource->name;
  const bool has_link = linked.value_or(false);
  if (const Resource* before = find_in_role(progress, name, Role::kLinked); before != nullptr && has_link)
    resource->aside = before->aside;
  if (linked) resource->role = has_link ? Role::kLinked : Role::kStaged;
  const bool overtaken =
      !has_link &&
      std::any_of(resource + 1, progress.resources.data() + progress.resources.size(),
                  [&](const Resource& later) { return later.name == name && !later.is_pending(); });
  std::erase_if(progress.resources, [&](const Resource& each) {
    if (each.number == number) return overtaken;
    const bool replaced =
        each.role == Role::kNone || each.role == Role::kStaged || (each.role == Role::kLinked && has_link);
    return each.name == name && each.number < number && !each.is_pending() && replaced;
  });
}

void fail_pending(Progress& progress, std::string_view why) {
  for (Resource& each : progress.resources) {
    if (!each.is_pending()) continue;
    each.state = LocalizationState::kFailed;
    each.diagnostics = why;
  }
}

bool has_staged(const Progress& progress) {
  return std::any_of(progress.resources.begin(), progress.resources.end(),
                     [](const Resource& each) { return each.role == Role::kStaged; });
}

Result<> check_nothing_missing(const Progress& progress) {
  for (const Resource& failed : progress.resources) {
    if (failed.state != LocalizationState::kFailed || failed.number <= progress.upgraded_through) continue;
    const bool needed =
        std::any_of(progress.resources.begin(), progress.resources.end(), [&](const Resource& each) {
          return (each.role == Role::kLinked && each.name == failed.name) ||
                 (each.role == Role::kStaged && each.call == failed.call);
        });
    if (needed)
      return fail(Cause::kState, "nothing was changed, because resource ", quote(failed.name),
                  " failed: ", failed.diagnostics, "; localize it again, or give --force");
  }
  return {};
}

void link_staged(Container& container) {
  Progress& progress = container.progress;
  release_former(progress);
  progress.swaps.clear();
  for (Resource& each : progress.resources) {
    if (came_since_upgrade(progress, each)) each.aside = text(each.name, ".before-upgrade-", each.number);
    if (each.role != Role::kStaged) continue;
    Resource* present = find_in_role(progress, each.name, Role::kLinked);
    if (present != nullptr) present->role = Role::kFormer;
    if (present != nullptr) present->aside.clear();
    each.role = Role::kLinked;
    each.aside = text(each.name, ".before-upgrade-", each.number);
    progress.swaps.push_back({each.name, link_to(container, each).target, each.aside, "",
                              present != nullptr ? link_to(container, *present).target : ""});
  }
}

// After a swap that failed, a file of the job's that still has a name was never displaced, and stays.
void link_former(Container& container, bool fully_swapped) {
  Progress& progress = container.progress;
  progress.swaps.clear();
  for (Resource& each : progress.resources) {
    if ((each.role != Role::kLinked || each.aside.empty()) && !came_since_upgrade(progress, each)) continue;
    each.role = Role::kLeaving;
    Resource* former = find_in_role(progress, each.name, Role::kFormer);
    if (former != nullptr) former->role = Role::kLinked;
    progress.swaps.push_back({each.name, former != nullptr ? link_to(container, *former).target : "",
                              fully_swapped ? text(each.name, ".before-rollback-", each.number) : "",
                              each.aside, link_to(container, each).target});
  }
}

void release_former(Progress& progress) {
  std::erase_if(progress.resources, [](const Resource& each) { return each.role == Role::kFormer; });
  for (Resource& each : progress.resources) each.aside.clear();
}

std::vector<api::Localization> describe_resources(const Progress& progress) {
  std::vector<api::Localization> shown;
  std::map<std::string_view, size_t> places;
  for (const Resource& each : progress.resources) {
    if (each.role == Role::kFormer || each.role == Role::kLeaving) continue;
    const size_t place = places.emplace(each.name, shown.size()).first->second;
    if (place == shown.size()) shown.emplace_back();
    const std::string url = without_secrets(each.url);
    shown[place] = {each.name,
                    url,
                    each.state,
                    each.role == Role::kStaged,
                    each.role == Role::kLinked ? url : shown[place].linked_url,
                    each.diagnostics,
                    each.bytes,
                    each.total_bytes};
  }
  return shown;
}

}  // namespace bobbin::daemon
