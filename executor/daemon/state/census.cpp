#include "executor/daemon/state/census.h"

#include <cmath>

#include "cgroups/placement.h"
#include "common/labels.h"

namespace bobbin::daemon {
namespace {

std::set<std::string> cgroup_names_of(const Container& container) {
  std::set<std::string> names = {cgroups::container_name(container.id)};
  auto add = [&](const std::vector<std::string>& directories) {
    for (const std::string& directory : directories) {
      if (const auto path = split(directory, '/'); !path.empty()) names.insert(path.back());
    }
  };
  add(container.record.attempt.engine_cgroups);
  if (container.spec.nodemanager) add(container.spec.nodemanager->cgroups);
  return names;
}

scheduler::Resources yarn_allocation_of(const Container& container) {
  const api::Limits& limits = container.spec.limits;
  if (container.terms.is_scheduled_here || container.record.is_stopped() ||
      container.state() == State::kPaused)
    return {};
  return {static_cast<int64_t>(std::min<uint64_t>(limits.memory_bytes.value_or(0), 1ULL << 46)),
          std::llround(limits.cpus.value_or(0) * 1000)};
}

std::vector<std::string> cache_entries_of(const Container& container) {
  std::vector<std::string> directories;
  if (container.is_complete()) return directories;
  for (const Resource& each : container.record.resources->list)
    directories.push_back(split_path(each.path).parent);
  return directories;
}

void erase_one(std::multiset<std::string>& names, const std::string& name) { names.erase(names.find(name)); }

}  // namespace

void Census::count(const ContainerPtr& container) {
  strike(container);
  Entry& entry = entries_[container];
  entry.pid = container->record.attempt.pid;
  if (entry.pid != 0) by_pid_.emplace(entry.pid, container);
  if (!container->is_complete()) entry.cgroup_names = cgroup_names_of(*container);
  for (const std::string& name : entry.cgroup_names) by_cgroup_name_.emplace(name, container);
  allocated_by_yarn_ = allocated_by_yarn_ + (entry.from_yarn = yarn_allocation_of(*container));
  const Record& record = container->record;
  entry.cache_entries = cache_entries_of(*container);
  cache_entries_.insert(entry.cache_entries.begin(), entry.cache_entries.end());
  applications_.insert(entry.application = text(container->spec.user, " ", container->application()));
  if (!record.removing || !record.attempt.released) entry.tmp_scope = labels::scope_of(container->id.str());
  tmp_scopes_.insert(entry.tmp_scope);
  if (!record.removing) ++counts_[entry.kind.emplace(container->state(), container->spec.execution_type)];
}

void Census::strike(const ContainerPtr& container) {
  const auto struck = entries_.extract(container);
  if (!struck) return;
  const Entry& entry = struck.mapped();
  by_pid_.erase({entry.pid, container});
  for (const std::string& name : entry.cgroup_names) by_cgroup_name_.erase({name, container});
  for (const std::string& directory : entry.cache_entries) erase_one(cache_entries_, directory);
  erase_one(applications_, entry.application);
  erase_one(tmp_scopes_, entry.tmp_scope);
  if (entry.kind) --counts_[*entry.kind];
  allocated_by_yarn_ = allocated_by_yarn_ - entry.from_yarn;
}

uint64_t Census::total() const {
  uint64_t sum = 0;
  for (const auto& [kind, number] : counts_) sum += number;
  return sum;
}

uint64_t Census::in(State state, ExecutionType type) const {
  const auto found = counts_.find({state, type});
  return found != counts_.end() ? found->second : 0;
}

ContainerPtr Census::with_pid(pid_t pid) const {
  ContainerPtr found;
  for (auto each = by_pid_.lower_bound({pid, nullptr}); each != by_pid_.end() && each->first == pid; ++each) {
    if (!found || found->is_complete()) found = each->second;
  }
  return found;
}

std::vector<ContainerPtr> Census::with_cgroup_named(const std::string& name) const {
  std::vector<ContainerPtr> found;
  auto each = by_cgroup_name_.lower_bound({name, nullptr});
  for (; each != by_cgroup_name_.end() && each->first == name; ++each) found.push_back(each->second);
  return found;
}

}  // namespace bobbin::daemon
