// The settings that make a cluster pause jobs. `bobbin settings` prints them, and `doctor` looks for them.
#pragma once

#include <string>
#include <vector>

#include "common/paths.h"

namespace bobbin::yarn {

struct Setting {
  std::string name;
  std::string value;
  bool final = false;  // no job can change it
};
using Settings = std::vector<Setting>;

constexpr const char* kExecutorPath = "yarn.nodemanager.linux-container-executor.path";
constexpr const char* kQueueLength = "yarn.nodemanager.opportunistic-containers-max-queue-length";
constexpr const char* kSchedulerClass = "yarn.resourcemanager.scheduler.class";

inline Settings for_nodemanager() {
  return {{kExecutorPath, paths::program("container-executor")},
          {"yarn.nodemanager.container-executor.class", "io.bobbin.yarn.BobbinContainerExecutor"},
          {"yarn.nodemanager.containers-launcher.class", "io.bobbin.yarn.BobbinContainersLauncher"},
          {"yarn.nodemanager.opportunistic-containers-use-pause-for-preemption", "true"},
          {kQueueLength, "100"}};
}

inline Settings for_resourcemanager(bool fair) {
  if (fair)
    return {{kSchedulerClass, "io.bobbin.yarn.BobbinFairScheduler"},
            {"yarn.scheduler.fair.preemption", "true"}};
  return {{kSchedulerClass, "io.bobbin.yarn.BobbinCapacityScheduler"},
          {"yarn.resourcemanager.scheduler.monitor.enable", "true"},
          {"yarn.resourcemanager.scheduler.monitor.policies", "io.bobbin.yarn.BobbinPreemptionPolicy"}};
}

inline Settings for_mapreduce() {
  return {{"mapreduce.task.timeout", "0", true},
          {"mapreduce.task.stuck.timeout-ms", "0", true},
          {"mapreduce.map.speculative", "false"},
          {"mapreduce.reduce.speculative", "false"}};
}

inline Settings for_spark() { return {{"spark.network.timeout", "24h"}, {"spark.speculation", "false"}}; }

}  // namespace bobbin::yarn
