// Answers about all of the node's containers that take no walk over them.
#pragma once

#include <map>
#include <set>

#include "executor/daemon/state/container.h"
#include "executor/scheduler/planner.h"

namespace bobbin::daemon {

class Census {
 public:
  // Takes the container as it is now, in place of what it was.
  void count(const ContainerPtr& container);
  void strike(const ContainerPtr& container);

  // Neither counts a container that is being removed.
  uint64_t total() const;
  uint64_t in(State state, ExecutionType type) const;

  // What a NodeManager has given to those of its containers that are not paused.
  scheduler::Resources allocated_by_yarn() const { return allocated_by_yarn_; }

  // An ended container may have had the pid that a running one has now. The running one is found.
  ContainerPtr with_pid(pid_t pid) const;

  // The live containers that may have a cgroup whose path ends in `name`.
  std::vector<ContainerPtr> with_cgroup_named(const std::string& name) const;

  bool uses_cache_entry(const std::string& directory) const { return cache_entries_.contains(directory); }
  bool has_application(const std::string& user, const std::string& name) const {
    return applications_.contains(text(user, " ", name));
  }
  bool needs_tmp(const std::string& scope) const { return tmp_scopes_.contains(scope); }

 private:
  using Kind = std::pair<State, ExecutionType>;
  struct Entry {
    std::optional<Kind> kind;
    pid_t pid = 0;
    std::set<std::string> cgroup_names;
    scheduler::Resources from_yarn;
    std::vector<std::string> cache_entries;
    std::string application;
    std::string tmp_scope;
  };

  std::map<ContainerPtr, Entry> entries_;
  std::map<Kind, uint64_t> counts_;
  scheduler::Resources allocated_by_yarn_;
  std::set<std::pair<pid_t, ContainerPtr>> by_pid_;
  std::set<std::pair<std::string, ContainerPtr>> by_cgroup_name_;
  std::multiset<std::string> cache_entries_;
  std::multiset<std::string> applications_;
  std::multiset<std::string> tmp_scopes_;
};

}  // namespace bobbin::daemon
