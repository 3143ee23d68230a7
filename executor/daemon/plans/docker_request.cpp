#include "executor/daemon/plans/docker_request.h"

#include "executor/daemon/plans/launch_request.h"

namespace bobbin::daemon {

op::LaunchDocker docker_request(const Container& container) {
  const Record& record = container.record;
  op::LaunchDocker request{launch_request(container)};
  DockerOptions& options = request.docker;
  if (const auto& nodemanager = container.spec.nodemanager) {
    options = nodemanager->docker.value_or(api::DockerLaunch{}).options;
    if (options.entry_point) request.output_dir = record.log_dir;
    if (!options.cgroup_parent.empty())
      request.launch.limits.memory_bytes = container.spec.limits.memory_bytes.value_or(0);
  } else {
    options.network = record.image->network;
    options.mounts = {{record.work_dir, kMovableWork, true}, {record.cache_dir, kMovableCache, false}};
    if (!record.log_dir.empty()) options.mounts.push_back({record.log_dir, kMovableLogs, true});
  }
  options.image = record.image->id;
  std::ranges::copy_if(container.spec.environment, std::back_inserter(request.gpu_variables),
                       is_gpu_variable);
  return request;
}

// As under `docker run`, a NodeManager's command goes to the image's entry point. One given to `bobbin run`
// is run as it is.
JobPlan docker_plan(const Container& container) {
  JobPlan plan = job_plan(container);
  const ImageConfig& image = container.record.image->config;
  const auto& nodemanager = container.spec.nodemanager;
  if (nodemanager || plan.command.empty()) {
    if (plan.command.empty()) plan.command = image.command;
    plan.command.insert(plan.command.begin(), image.entry_point.begin(), image.entry_point.end());
    plan.work_dir = nodemanager && nodemanager->docker ? nodemanager->docker->work_dir : "";
  }
  if (plan.work_dir.empty()) plan.work_dir = image.work_dir.empty() ? "/" : image.work_dir;
  plan.affinity = {};
  plan.login_environment = true;
  plan.stay = nodemanager && nodemanager->docker && nodemanager->docker->options.is_waiver()
                  ? Stay::kNever
                  : Stay::kToReportTheExit;
  return plan;
}

}  // namespace bobbin::daemon
