#include "executor/daemon/plans/launch_request.h"

#include <algorithm>
#include <cmath>

#include "executor/daemon/plans/admission.h"
#include "executor/daemon/plans/service_spec.h"
#include "executor/daemon/plans/versions.h"

namespace bobbin::daemon {
namespace {

constexpr std::string_view kUsualPath = "/usr/local/bin:/usr/bin:/bin";

void bind_parents(const std::string& path, const std::string& seen_at, std::vector<Bind>& binds) {
  const Bind bind{split_path(path).parent, split_path(seen_at).parent};
  if (std::none_of(binds.begin(), binds.end(), [&](const Bind& each) { return each.target == bind.target; }))
    binds.push_back(bind);
}

// The application's directory is shared with containers that stay behind, so the job gets one of its own.
void bind_view(const View& view, const api::NodeManagerLaunch& launch, std::vector<Bind>& binds) {
  binds.push_back({launch.work_dir + "/.bobbin-application", split_path(view.work_dir).parent, 0710});
  binds.push_back({launch.work_dir, view.work_dir});
  binds.push_back({launch.log_dir, view.log_dir});
  for (const api::LocalResource& old : view.links) {
    for (const api::LocalResource& own : launch.links) {
      if (own.name == old.name) bind_parents(own.url, old.url, binds);
    }
  }
}

// /tmp lies in the work directory, under Hadoop's name for that, so it is on disk and travels with the rest.
// The host's paths come after it, because a NodeManager's directories are under /tmp by default.
std::vector<Bind> movable_binds(const Container& container) {
  const Progress& progress = container.progress;
  std::vector<Bind> binds = {{progress.work_dir, kMovableWork, 0710},
                             {progress.work_dir + "/private_slash_tmp", "/tmp", 0750},
                             {progress.cache_dir, progress.cache_mount, 0}};
  if (!progress.log_dir.empty()) binds.push_back({progress.log_dir, kMovableLogs, 0750});
  for (const Resource& each : progress.resources) {
    if (!each.seen_at.empty() && !each.path.empty()) bind_parents(each.path, each.seen_at, binds);
  }
  const auto& nodemanager = container.spec.nodemanager;
  if (nodemanager && progress.view) bind_view(*progress.view, *nodemanager, binds);
  if (nodemanager && !progress.view) {
    for (const auto& shared : nodemanager->shared_directories) binds.push_back({shared, shared, 0});
  }
  return binds;
}

void set_default(std::vector<std::string>& environment, std::string_view name, std::string_view value) {
  const std::string start = text(name, "=");
  const bool present = std::any_of(environment.begin(), environment.end(),
                                   [&](const auto& each) { return each.starts_with(start); });
  if (!present) environment.push_back(text(start, value));
}

void plan_for_nodemanager(const api::NodeManagerLaunch& launch, JobPlan& plan) {
  plan.directories = launch.directories;
  plan.files = launch.files;
  plan.work_dir = launch.work_dir;
  plan.affinity = launch.affinity;
  plan.ignores_sigpipe = !launch.docker;  // as Hadoop's executor leaves it
}

void plan_for_bobbin(const Container& container, JobPlan& plan) {
  plan.work_dir = container.sees_fixed_paths() ? kMovableWork : container.progress.work_dir;
  if (!container.spec.attach)
    plan.log_dir = container.sees_fixed_paths() ? kMovableLogs : container.progress.log_dir;
  plan.login_environment = true;
  if (container.sees_fixed_paths()) set_default(plan.environment, "HOME", kMovableWork);
  if (!container.is_docker()) set_default(plan.environment, "PATH", kUsualPath);
  plan.links_dir = plan.work_dir;
  if (!plan.command.empty()) set_default(plan.environment, "PWD", plan.work_dir);
  set_default(plan.environment, "CONTAINER_ID", container.id.str());
  for (const Resource& each : container.progress.resources) {
    if (container.progress.starts == 0 && each.role == Role::kLinked)
      plan.links.push_back(link_to(container, each));
  }
  if (!container.progress.transit) return;
  for (const api::LocalResource& old : container.progress.transit->old_links) {
    const auto link = std::ranges::find(plan.links, old.name, &Link::name);
    if (link != plan.links.end()) link->present = old.url;
  }
}

// As under `docker run`, a NodeManager's command goes to the image's entry point. One given to `bobbin run`
// is run as it is.
void plan_for_docker(const Container& container, JobPlan& plan) {
  const ImageConfig& image = container.progress.image_config;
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
}

}  // namespace

Limits to_limits(const api::Limits& limits) {
  return {limits.memory_bytes.value_or(0), static_cast<uint32_t>(std::lround(limits.cpus.value_or(0) * 1000)),
          limits.pids.value_or(0)};
}

op::Launch launch_request(const Container& container) {
  const api::Spec& spec = container.spec;
  op::Launch launch{container.id, spec.user, spec.isolation.value_or(Isolation::kStandard),
                    spec.execution_type};
  launch.inherit_from = container.inherit_from;
  launch.work_dir = container.progress.work_dir;
  if (container.is_movable()) launch.binds = movable_binds(container);
  for (const api::Mount& each : spec.mounts) launch.binds.push_back({each.source, each.target});
  if (spec.nodemanager) {
    launch.borrowed_cgroups = spec.nodemanager->cgroups;
    launch.directories = spec.nodemanager->given_directories;
    launch.pid_file = spec.nodemanager->pid_file;
    launch.inherit_namespaces = true;
    return launch;
  }
  launch.limits = to_limits(spec.limits);
  launch.directories.push_back({container.progress.work_dir});
  if (!spec.attach) launch.directories.push_back({container.progress.log_dir});
  return launch;
}

op::LaunchDocker docker_request(const Container& container) {
  const Progress& progress = container.progress;
  op::LaunchDocker request{launch_request(container)};
  DockerOptions& options = request.docker;
  if (const auto& nodemanager = container.spec.nodemanager) {
    options = nodemanager->docker.value_or(api::DockerLaunch{}).options;
    if (options.entry_point) request.output_dir = progress.log_dir;
    if (!options.cgroup_parent.empty())
      request.launch.limits.memory_bytes = container.spec.limits.memory_bytes.value_or(0);
  } else {
    options.network = progress.network;
    options.mounts = {{progress.work_dir, kMovableWork, true}, {progress.cache_dir, kMovableCache, false}};
    if (!progress.log_dir.empty()) options.mounts.push_back({progress.log_dir, kMovableLogs, true});
  }
  options.image = progress.image;
  std::ranges::copy_if(container.spec.environment, std::back_inserter(request.gpu_variables),
                       is_gpu_variable);
  return request;
}

JobPlan job_plan(const Container& container) {
  JobPlan plan{container.command(), container.spec.environment};
  plan.linger_ms = container.is_service() ? 0 : container.progress.linger_ms;  // its children end with it
  container.spec.nodemanager ? plan_for_nodemanager(*container.spec.nodemanager, plan)
                             : plan_for_bobbin(container, plan);
  if (container.is_docker()) plan_for_docker(container, plan);
  plan_for_services(container, plan);
  return plan;
}

JobPlan exec_plan(const Container& container, std::vector<std::string> command,
                  const std::vector<std::string>& environment) {
  const JobPlan job = job_plan(container);
  JobPlan plan{std::move(command), job.environment};
  plan.environment.insert(plan.environment.end(), environment.begin(), environment.end());
  drop_overridden(plan.environment);
  set_default(plan.environment, "PATH", kUsualPath);
  plan.login_environment = true;
  plan.work_dir = job.work_dir;
  plan.affinity = job.affinity;
  plan.stay = Stay::kForAnExec;
  return plan;
}

}  // namespace bobbin::daemon
