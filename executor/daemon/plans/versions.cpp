#include "executor/daemon/plans/versions.h"

#include <map>
#include <set>

#include "executor/tasks/source.h"

namespace bobbin::daemon {
namespace {

using api::LocalizationState;

Resource* find_in_role(ResourcePart& resources, const std::string& name, Role role) {
  for (Resource& each : resources.list) {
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
bool came_since_upgrade(const Record& record, const Resource& resource) {
  return resource.role == Role::kLinked && !resource.initial && resource.number > record.upgrade->through;
}

}  // namespace

Result<> add_resources(ResourcePart& resources, const std::vector<api::LocalResource>& asked, bool initial) {
  TRY(check_request(asked));
  std::map<std::string_view, const Resource*> latest;
  for (const Resource& each : resources.list) latest[each.name] = &each;
  std::vector<Resource> all = resources.list;
  uint32_t number = resources.last;
  for (const auto& each : asked) {
    const Resource* last = latest[each.name];
    const bool on_its_way = last != nullptr && last->is_pending() && last->path.empty();
    if (on_its_way && last->url == each.url) continue;
    if (on_its_way && !last->initial)
      std::erase_if(all, [&](const Resource& old) { return old.number == last->number; });
    all.push_back({++number, each.name, each.url, initial, resources.last + 1});
  }
  TRY(check_none_nested(all));
  TRY(check_room(all));
  resources.list = std::move(all);
  resources.last = number;
  return {};
}

bool has_pending(const ResourcePart& resources) {
  return std::any_of(resources.list.begin(), resources.list.end(),
                     [](const Resource& each) { return each.is_pending(); });
}

Resource* find_resource(ResourcePart& resources, uint32_t number) {
  const auto found = std::partition_point(resources.list.begin(), resources.list.end(),
                                          [&](const Resource& each) { return each.number < number; });
  return found != resources.list.end() && found->number == number ? &*found : nullptr;
}

std::vector<uint32_t> ready_to_link(const ResourcePart& resources, size_t most) {
  std::set<std::string_view> seen;
  std::vector<uint32_t> ready;
  for (const Resource& each : resources.list) {
    if (each.is_pending() && seen.insert(each.name).second && !each.path.empty() && ready.size() < most)
      ready.push_back(each.number);
  }
  return ready;
}

Link link_to(const Record& record, const Terms& terms, const Resource& resource) {
  if (!terms.has_fixed_paths) return {resource.name, resource.path};
  if (!resource.seen_at.empty()) return {resource.name, resource.seen_at};
  return {resource.name, record.resources->cache_mount + resource.path.substr(record.cache_dir.size())};
}

void settle(ResourcePart& resources, uint32_t number, const Result<bool>& linked) {
  Resource* resource = find_resource(resources, number);
  if (resource == nullptr) return;
  resource->state = linked ? LocalizationState::kCompleted : LocalizationState::kFailed;
  resource->diagnostics = linked ? "" : linked.error().message;
  if (!linked) resource->path.clear();
  const std::string name = resource->name;
  const bool has_link = linked.value_or(false);
  if (const Resource* before = find_in_role(resources, name, Role::kLinked); before != nullptr && has_link)
    resource->aside = before->aside;
  if (linked) resource->role = has_link ? Role::kLinked : Role::kStaged;
  const bool overtaken = !has_link && std::any_of(resource + 1, resources.list.data() + resources.list.size(),
                                                  [&](const Resource& later) {
                                                    return later.name == name && !later.is_pending();
                                                  });
  std::erase_if(resources.list, [&](const Resource& each) {
    if (each.number == number) return overtaken;
    const bool replaced =
        each.role == Role::kNone || each.role == Role::kStaged || (each.role == Role::kLinked && has_link);
    return each.name == name && each.number < number && !each.is_pending() && replaced;
  });
}

void fail_pending(ResourcePart& resources, std::string_view why) {
  for (Resource& each : resources.list) {
    if (!each.is_pending()) continue;
    each.state = LocalizationState::kFailed;
    each.diagnostics = why;
  }
}

bool has_staged(const ResourcePart& resources) {
  return std::any_of(resources.list.begin(), resources.list.end(),
                     [](const Resource& each) { return each.role == Role::kStaged; });
}

Result<> check_nothing_missing(const Record& record) {
  for (const Resource& failed : record.resources->list) {
    if (failed.state != LocalizationState::kFailed || failed.number <= record.upgrade->through) continue;
    const bool needed =
        std::any_of(record.resources->list.begin(), record.resources->list.end(), [&](const Resource& each) {
          return (each.role == Role::kLinked && each.name == failed.name) ||
                 (each.role == Role::kStaged && each.call == failed.call);
        });
    if (needed)
      return fail(Cause::kState, "nothing was changed, because resource ", quote(failed.name),
                  " failed: ", failed.diagnostics, "; localize it again, or give --force");
  }
  return {};
}

void link_staged(Record& record, const Terms& terms) {
  release_former(record.resources.edit());
  record.upgrade.edit().swaps.clear();
  for (Resource& each : record.resources.edit().list) {
    if (came_since_upgrade(record, each)) each.aside = text(each.name, ".before-upgrade-", each.number);
    if (each.role != Role::kStaged) continue;
    Resource* present = find_in_role(record.resources.edit(), each.name, Role::kLinked);
    if (present != nullptr) present->role = Role::kFormer;
    if (present != nullptr) present->aside.clear();
    each.role = Role::kLinked;
    each.aside = text(each.name, ".before-upgrade-", each.number);
    record.upgrade.edit().swaps.push_back(
        {each.name, link_to(record, terms, each).target, each.aside, "",
         present != nullptr ? link_to(record, terms, *present).target : ""});
  }
}

// After a swap that failed, a file of the job's that still has a name was never displaced, and stays.
void link_former(Record& record, const Terms& terms, bool fully_swapped) {
  record.upgrade.edit().swaps.clear();
  for (Resource& each : record.resources.edit().list) {
    if ((each.role != Role::kLinked || each.aside.empty()) && !came_since_upgrade(record, each)) continue;
    each.role = Role::kLeaving;
    Resource* former = find_in_role(record.resources.edit(), each.name, Role::kFormer);
    if (former != nullptr) former->role = Role::kLinked;
    record.upgrade.edit().swaps.push_back(
        {each.name, former != nullptr ? link_to(record, terms, *former).target : "",
         fully_swapped ? text(each.name, ".before-rollback-", each.number) : "", each.aside,
         link_to(record, terms, each).target});
  }
}

void release_former(ResourcePart& resources) {
  std::erase_if(resources.list, [](const Resource& each) { return each.role == Role::kFormer; });
  for (Resource& each : resources.list) each.aside.clear();
}

std::vector<api::Localization> describe_resources(const ResourcePart& resources) {
  std::vector<api::Localization> shown;
  std::map<std::string_view, size_t> places;
  for (const Resource& each : resources.list) {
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
