#include "executor/daemon/services/family.h"

#include <algorithm>

namespace bobbin::daemon {
namespace {

using api::ReportKind;

constexpr size_t kMaxSentenceBytes = 400;
constexpr size_t kLaunchBytes = 1024;
constexpr size_t kChildBytes = 128;

size_t weight_of(const Launch& launch) {
  size_t bytes = kLaunchBytes + launch.count * kChildBytes;
  for (const auto* words : {&launch.command, &launch.environment}) {
    for (const std::string& word : *words) bytes += sizeof(std::string) + word.size();
  }
  return bytes;
}

std::string describe_exit(const Child& child) {
  return text("child ", child.id, " ended with status ", child.exit_status,
              child.diagnostics.empty() ? "" : ": ", child.diagnostics);
}

}  // namespace

bool add_diagnostic(std::string& diagnostics, std::string_view sentence) {
  const std::string shown = printable(sentence.substr(0, kMaxSentenceBytes)).substr(0, kMaxSentenceBytes);
  if (shown.empty() || diagnostics.size() + 2 + shown.size() > kMaxDiagnosticsBytes) return false;
  diagnostics += text(diagnostics.empty() ? "" : "; ", shown);
  return true;
}

const Launch* Family::launch_with(const std::string& token) const {
  const auto found = tokens_.find(token);
  return found != tokens_.end() ? &launches_.at(found->second) : nullptr;
}

Result<uint32_t> Family::add(Launch launch, bool end_on_failure) {
  if (launch.count == 0 || launch.count > kMaxLiveChildren - alive_.size())
    return fail(Cause::kInvalid, "the count must be from 1 to ", kMaxLiveChildren, ", less the ",
                alive_.size(), " children that are alive");
  auto has_limits = [this](uint32_t child) { return is_limited(launch_of(child).limits); };
  if (is_limited(launch.limits) &&
      launch.count + std::count_if(alive_.begin(), alive_.end(), has_limits) > kMaxLimitedChildren)
    return fail(Cause::kInvalid, "at most ", kMaxLimitedChildren,
                " live children of a service can have limits of their own");
  if (launch.count > UINT32_MAX - next_child_) return fail(Cause::kState, "the service has run out of ids");
  if (const auto found = groups_.find(launch.group);
      found != groups_.end() && found->second.state == GroupState::kKilling)
    return fail(Cause::kState, "group ", launch.group, " is KILLING: wait until it is DONE, or name another");
  const size_t weight = weight_of(launch);
  if (bytes_ + weight > kMaxFamilyBytes) forget_history(weight + kMaxFamilyBytes / 4);
  if (bytes_ + weight > kMaxFamilyBytes)
    return fail(Cause::kInvalid, "the commands of its live children would pass the limit of ",
                kMaxFamilyBytes, " bytes");
  const auto known = groups_.find(launch.group);
  api::Group group = known == groups_.end() || known->second.state == GroupState::kDone
                         ? api::Group{launch.group}
                         : known->second;
  group.end_on_failure |= end_on_failure;
  group.size += launch.count;
  group.alive += launch.count;
  const uint32_t first = launch.first = next_child_;
  Changes added{reports_, first + launch.count, {group}, {std::move(launch)}};
  for (uint32_t id = first; id < added.next_child; ++id) {
    added.children.push_back({id});
    changed_children_.insert(changed_children_.end(), id);
  }
  changed_groups_.insert(group.name);
  changed_launches_.insert(first);
  restore(std::move(added));
  return first;
}

void Family::forget_history(size_t room) {
  for (auto each = launches_.begin(); each != launches_.end() && bytes_ + room > kMaxFamilyBytes;) {
    const Launch& launch = each->second;
    const auto next_alive = alive_.lower_bound(launch.first);
    if (next_alive != alive_.end() && *next_alive < launch.first + launch.count) {
      ++each;
      continue;
    }
    children_.erase(children_.find(launch.first), children_.lower_bound(launch.first + launch.count));
    tokens_.erase(launch.token);
    bytes_ -= weight_of(launch);
    each = launches_.erase(each);
    forgot_ = true;
  }
  std::set<std::string_view> in_use;
  for (const auto& [first, launch] : launches_) in_use.insert(launch.group);
  std::erase_if(groups_, [&](const auto& entry) { return !in_use.contains(entry.first); });
}

Result<> Family::hear(const api::Report& report) {
  if (!report.kind) return fail("a report has no kind");
  ++reports_;
  if (report.kind == ReportKind::kReady || (report.kind == ReportKind::kDiagnostic && !report.child))
    return {};
  if (!report.child || *report.child >= next_child_)
    return fail(name_of(*report.kind), " names no child that was launched");
  if (report.kind == ReportKind::kExited && !report.exit_status) return fail("EXITED has no exit_status");
  if (is_alive(*report.child)) return hear_of_child(*report.kind, *report.child, report);
  return {};
}

Result<> Family::hear_of_child(ReportKind kind, uint32_t child, const api::Report& report) {
  Launch& launch = launches_.at(launch_of(child).first);
  const std::string message = report.message.value_or("");
  const int failure =
      report.exit_status.value_or(0) != 0 ? report.exit_status.value_or(0) : kStatusBobbinFailed;
  if (kind == ReportKind::kLaunched) confirm(launch);
  if (kind == ReportKind::kLaunchFailed) fail_launch(launch.first, {failure, message});
  if (kind == ReportKind::kExited && !launch.outcome)
    return fail("child ", child, " EXITED before it was LAUNCHED");
  if (kind == ReportKind::kExited) end(child, report.exit_status.value_or(0), message);
  if (kind == ReportKind::kDiagnostic) {
    add_diagnostic(children_.at(child).diagnostics, message);
    add_diagnostic(group_of(child).diagnostics, message);
    changed_children_.insert(child);
    advance(group_of(child), GroupEvent::kDiagnostic);
  }
  if (kind == ReportKind::kAborted) {
    blame_group(group_of(child), failure, message);
    kill_group(group_of(child), false);
  }
  return {};
}

// A kill that came first has waited for this.
void Family::confirm(Launch& launch) {
  if (launch.outcome) return;
  launch.outcome.emplace();
  changed_launches_.insert(launch.first);
  for (auto each = children_.find(launch.first);
       each != children_.end() && each->first < launch.first + launch.count; ++each) {
    Child& child = each->second;
    if (child.state == State::kKilling) doomed_.push_back(child.id);
    if (child.state == State::kStarting) child.state = State::kRunning;
    changed_children_.insert(changed_children_.end(), child.id);
  }
  advance(groups_.at(launch.group), GroupEvent::kLaunch);
}

void Family::fail_launch(uint32_t first, const api::Outcome& outcome) {
  const auto found = launches_.find(first);
  if (found == launches_.end() || found->second.outcome) return;
  Launch& launch = found->second;
  api::Outcome& kept = launch.outcome.emplace(api::Outcome{outcome.exit_status});
  add_diagnostic(kept.diagnostics, outcome.diagnostics);
  changed_launches_.insert(first);
  blame_group(groups_.at(launch.group), kept.exit_status, kept.diagnostics);
  for (uint32_t id = first; id < first + launch.count; ++id) end(id, kept.exit_status, "its launch failed");
}

void Family::end(uint32_t child, int status, std::string_view diagnostic) {
  if (alive_.erase(child) == 0) return;
  Child& ended = children_.at(child);
  const bool on_request = std::exchange(ended.state, State::kComplete) == State::kKilling;
  ended.exit_status = status;
  add_diagnostic(ended.diagnostics, diagnostic);
  changed_children_.insert(child);
  ended_.push_back(child);
  api::Group& group = group_of(child);
  --group.alive;
  if (status != 0 && group.exit_status == kStatusUnknown)
    blame_group(group, status,
                on_request ? text("child ", child, " was stopped on request") : describe_exit(ended));
  if (status == 0 && !diagnostic.empty())
    add_diagnostic(group.diagnostics, text("child ", child, ": ", diagnostic));
  advance(group, status == 0  ? GroupEvent::kSucceeded
                 : on_request ? GroupEvent::kKilledOnRequest
                              : GroupEvent::kFailed);
  if (status != 0 && !on_request && group.end_on_failure) kill_group(group, false);
}

void Family::end_all(int status, std::string_view diagnostic) {
  for (const uint32_t child : std::vector(alive_.begin(), alive_.end())) {
    fail_launch(launch_of(child).first, {kStatusBobbinFailed, std::string(diagnostic)});
    end(child, status, diagnostic);
  }
}

// Only the first failure is the cause. The rest usually follow from it.
void Family::blame_group(api::Group& group, int status, std::string_view diagnostic) {
  if (group.exit_status != kStatusUnknown) return;
  group.exit_status = status;
  std::string earlier = std::exchange(group.diagnostics, {});
  add_diagnostic(group.diagnostics, diagnostic);
  add_diagnostic(group.diagnostics, earlier);
  changed_groups_.insert(group.name);
}

void Family::kill_group(api::Group& group, bool force) {
  if (group.state == GroupState::kDone || (group.state == GroupState::kKilling && !force)) return;
  advance(group, GroupEvent::kKill);
  for (const uint32_t child : alive_) {
    if (launch_of(child).group == group.name) doom(child, force);
  }
}

void Family::doom(uint32_t child, bool force) {
  Child& doomed = children_.at(child);
  if (!is_alive(child) || (doomed.state == State::kKilling && (doomed.forced || !force))) return;
  doomed.state = State::kKilling;
  doomed.forced = force;
  changed_children_.insert(changed_children_.end(), child);
  if (launch_of(child).outcome) doomed_.push_back(child);
}

void Family::advance(api::Group& group, GroupEvent event) {
  group.state = next_state(group.state, event, group.alive == 0).value_or(group.state);
  if (group.state == GroupState::kDone && group.exit_status == kStatusUnknown) group.exit_status = 0;
  changed_groups_.insert(group.name);
}

Result<> Family::check_selection(const api::Selection& selection) const {
  if (selection.child && selection.group) return fail(Cause::kInvalid, "name a child or a group, not both");
  if (selection.child && !children_.contains(*selection.child))
    return fail(Cause::kInvalid, "there is no child ", *selection.child, "; `bobbin child ls` lists them");
  if (selection.group && !groups_.contains(*selection.group))
    return fail(Cause::kInvalid, "there is no group ", quote(*selection.group),
                "; `bobbin child ls` lists them");
  return {};
}

Result<> Family::stop(const api::Selection& selection, bool force) {
  TRY(check_selection(selection));
  if (selection.child) {
    doom(*selection.child, force);
  } else if (selection.group) {
    kill_group(groups_.at(*selection.group), force);
  } else {
    for (auto& [name, group] : groups_) advance(group, GroupEvent::kKill);
    for (const uint32_t child : alive_) doom(child, force);
  }
  return {};
}

Result<std::optional<api::Outcome>> Family::outcome_of(const api::Selection& selection) const {
  TRY(check_selection(selection));
  if (selection.child) {
    const Child& child = children_.at(*selection.child);
    return is_alive(child.id) ? std::nullopt
                              : std::optional(api::Outcome{child.exit_status, child.diagnostics});
  }
  if (selection.group) {
    const api::Group& group = groups_.at(*selection.group);
    return group.alive > 0 ? std::nullopt : std::optional(api::Outcome{group.exit_status, group.diagnostics});
  }
  if (!alive_.empty()) return std::nullopt;
  for (const auto& [name, group] : groups_) {
    if (group.exit_status != 0)
      return api::Outcome{group.exit_status, text("group ", name, ": ", group.diagnostics)};
  }
  return api::Outcome{};
}

Changes Family::take_changes() {
  Changes changes{reports_, next_child_};
  auto take = [](auto& keys, const auto& records, auto& taken) {
    for (const auto& key : std::exchange(keys, {})) {
      if (const auto found = records.find(key); found != records.end()) taken.push_back(found->second);
    }
  };
  take(changed_groups_, groups_, changes.groups);
  take(changed_launches_, launches_, changes.launches);
  take(changed_children_, children_, changes.children);
  return changes;
}

Changes Family::everything() const {
  Changes all{reports_, next_child_};
  for (const auto& [name, group] : groups_) all.groups.push_back(group);
  for (const auto& [first, launch] : launches_) all.launches.push_back(launch);
  for (const auto& [id, child] : children_) all.children.push_back(child);
  return all;
}

void Family::restore(Changes changes) {
  reports_ = changes.reports;
  next_child_ = changes.next_child;
  for (const api::Group& group : changes.groups) groups_[group.name] = group;
  for (Launch& launch : changes.launches) {
    if (!launches_.contains(launch.first)) bytes_ += weight_of(launch);
    if (!launch.token.empty()) tokens_[launch.token] = launch.first;
    Launch& kept = launches_[launch.first];
    kept = std::move(launch);
  }
  for (const Child& child : changes.children) {
    child.state == State::kComplete ? void(alive_.erase(child.id))
                                    : void(alive_.insert(alive_.end(), child.id));
    children_.insert_or_assign(children_.end(), child.id, child);
  }
}

}  // namespace bobbin::daemon
