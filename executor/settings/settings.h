// The daemon's part of the configuration, read when it starts.
#pragma once

#include <chrono>

#include "common/config.h"
#include "common/operations.h"
#include "executor/api/address.h"
#include "executor/scheduler/planner.h"
#include "executor/tasks/localizer.h"

namespace bobbin {

// Every key of the [bobbin] section, the helper's too. docs/reference/configuration.md describes each.
constexpr auto kBobbinKeys = std::to_array<std::string_view>({"service.user",
                                                              "cgroup.parent",
                                                              "work.dir",
                                                              "log.dir",
                                                              "kill.grace.ms",
                                                              "pause.timeout.ms",
                                                              "pause.reclaim",
                                                              "swap.file",
                                                              "capacity.memory",
                                                              "capacity.cpus",
                                                              "queue.max",
                                                              "preemption.policy",
                                                              "preemption.max.pause.ms",
                                                              "yarn.isolation",
                                                              "cache.dir",
                                                              "cache.size",
                                                              "cache.user",
                                                              "localize.parallel",
                                                              "localize.timeout.ms",
                                                              "localize.tries",
                                                              "localize.max.size",
                                                              "localize.max.entries",
                                                              "localize.proxy",
                                                              "localize.no.proxy",
                                                              "hadoop.conf.dir",
                                                              "docker.images.size",
                                                              "upgrade.probation.ms",
                                                              "docker.timeout.ms",
                                                              "docker.load.timeout.ms",
                                                              "checkpoint.enabled",
                                                              "checkpoint.criu",
                                                              "movable.mounts",
                                                              "relocate.listen",
                                                              "relocate.parallel",
                                                              "relocate.timeout.ms",
                                                              "relocate.trial.ms",
                                                              "isolation.minimum",
                                                              "seccomp.deny",
                                                              "seccomp.allow",
                                                              "audit.max.kb",
                                                              "audit.syslog",
                                                              "exec.enabled",
                                                              "history.max",
                                                              "log.max.size",
                                                              "metrics.listen"});

struct Settings {
  std::string cgroup_parent;
  std::string work_dir;
  std::string log_dir;
  std::chrono::milliseconds kill_grace{};
  std::chrono::milliseconds pause_timeout{};
  bool reclaim = true;
  scheduler::Policy policy;
  uint32_t max_queued = 0;
  std::chrono::milliseconds longest_pause{};  // zero for no limit
  Isolation yarn_isolation = Isolation::kHadoop;
  std::string cache_dir;
  std::string cache_user;
  uint64_t cache_size = 0;
  uint32_t parallel_fetches = 0;
  task::Bounds bounds;
  task::Route route;
  uint64_t images_size = 0;
  std::chrono::milliseconds probation{};
  std::vector<std::string> trusted_registries;
  std::string docker_network;  // of containers that no NodeManager starts
  bool checkpoints = false;
  std::optional<Address> listen;
  uint32_t parallel_moves = 0;  // in each direction
  uint32_t link_timeout_ms = 0;
  std::chrono::milliseconds trial{};  // of a restarted copy, before the origin is given up
  uint32_t max_history = 0;
  uint64_t max_log_bytes = 0;  // zero for no limit
  std::optional<Address> metrics;

  static Result<Settings> from(const Config& config);
};

}  // namespace bobbin
