// One service's children and groups, and the rules for changing them. It makes no system call.
#pragma once

#include <map>
#include <set>

#include "executor/api/children.h"
#include "executor/api/service.h"

namespace bobbin::daemon {

constexpr uint32_t kMaxLiveChildren = 20'000;
// The kernel has only 65,535 memory cgroups for the whole node.
constexpr uint32_t kMaxLimitedChildren = 1024;
// Past this much of commands and records, the oldest launches that have ended are forgotten.
constexpr size_t kMaxFamilyBytes = 8 << 20;
constexpr size_t kMaxDiagnosticsBytes = 1000;

inline bool is_limited(const Limits& limits) {
  return limits.memory_bytes != 0 || limits.millicpus != 0 || limits.pids != 0;
}

// The children of one request, whose ids follow one another.
struct Launch {
  uint32_t first = 0;
  uint32_t count = 0;
  std::string group;
  std::vector<std::string> command;
  std::vector<std::string> environment;
  Limits limits;
  bool local = false;
  std::string token;
  std::string container;  // the one that stands for its child under YARN
  std::string work_dir;
  std::optional<api::Outcome> outcome;  // of starting them
  BOBBIN_FIELDS(first, count, group, command, environment, limits, local, token, container, work_dir, outcome)
};

struct Child {
  uint32_t id = 0;
  State state = State::kStarting;
  bool forced = false;  // it is to be killed with no grace
  int32_t exit_status = kStatusUnknown;
  std::string diagnostics;
  BOBBIN_FIELDS(id, state, forced, exit_status, diagnostics)
};

// Records that replace those with the same keys.
struct Changes {
  static constexpr uint32_t kVersion = 1;
  uint64_t reports = 0;
  uint32_t next_child = 0;
  std::vector<api::Group> groups;
  std::vector<Launch> launches;
  std::vector<Child> children;
  BOBBIN_FIELDS(reports, next_child, groups, launches, children)
};

// Adds a sentence of a user's, made printable, unless that would pass kMaxDiagnosticsBytes. Says if it did.
bool add_diagnostic(std::string& diagnostics, std::string_view sentence);

class Family {
 public:
  const std::map<std::string, api::Group>& groups() const { return groups_; }
  const std::map<uint32_t, Launch>& launches() const { return launches_; }
  const std::map<uint32_t, Child>& children() const { return children_; }
  const Launch& launch_of(uint32_t child) const { return std::prev(launches_.upper_bound(child))->second; }
  const Launch* launch_with(const std::string& token) const;
  bool is_alive(uint32_t child) const { return alive_.contains(child); }
  const std::set<uint32_t>& alive() const { return alive_; }
  uint64_t reports() const { return reports_; }

  // Numbers the children, and returns the first.
  Result<uint32_t> add(Launch launch, bool end_on_failure);
  // A report that breaks the protocol is an error. One that comes too late is ignored.
  Result<> hear(const api::Report& report);
  void fail_launch(uint32_t first, const api::Outcome& outcome);
  void end(uint32_t child, int status, std::string_view diagnostic);
  void end_all(int status, std::string_view diagnostic);
  Result<> stop(const api::Selection& selection, bool force);
  // Nothing while any of them is alive.
  Result<std::optional<api::Outcome>> outcome_of(const api::Selection& selection) const;

  // What has happened since the last call: children that are now to be killed, and those that have ended.
  std::vector<uint32_t> take_doomed() { return std::exchange(doomed_, {}); }
  std::vector<uint32_t> take_ended() { return std::exchange(ended_, {}); }
  Changes take_changes();
  // True if records were dropped, which Changes cannot express.
  bool take_forgot() { return std::exchange(forgot_, false); }
  Changes everything() const;
  void restore(Changes changes);

 private:
  Result<> check_selection(const api::Selection& selection) const;
  Result<> hear_of_child(api::ReportKind kind, uint32_t child, const api::Report& report);
  void confirm(Launch& launch);
  void blame_group(api::Group& group, int status, std::string_view diagnostic);
  void kill_group(api::Group& group, bool force);
  void doom(uint32_t child, bool force);
  void advance(api::Group& group, GroupEvent event);
  void forget_history(size_t room);
  api::Group& group_of(uint32_t child) { return groups_.at(launch_of(child).group); }

  std::map<std::string, api::Group> groups_;
  std::map<uint32_t, Launch> launches_;
  std::map<uint32_t, Child> children_;
  std::map<std::string, uint32_t> tokens_;
  std::set<uint32_t> alive_;
  uint64_t reports_ = 0;
  uint32_t next_child_ = 0;
  size_t bytes_ = 0;
  bool forgot_ = false;
  std::vector<uint32_t> doomed_;
  std::vector<uint32_t> ended_;
  std::set<std::string> changed_groups_;
  std::set<uint32_t> changed_launches_;
  std::set<uint32_t> changed_children_;
};

}  // namespace bobbin::daemon
