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
  const Record& record = container.record;
  std::vector<Bind> binds = {{record.work_dir, kMovableWork, 0710},
                             {record.work_dir + "/private_slash_tmp", "/tmp", 0750},
                             {record.cache_dir, record.resources->cache_mount, 0}};
  if (!record.log_dir.empty()) binds.push_back({record.log_dir, kMovableLogs, 0750});
  for (const Resource& each : record.resources->list) {
    if (!each.seen_at.empty() && !each.path.empty()) bind_parents(each.path, each.seen_at, binds);
  }
  const auto& nodemanager = container.spec.nodemanager;
  if (nodemanager && record.moves->view) bind_view(*record.moves->view, *nodemanager, binds);
  if (nodemanager && !record.moves->view) {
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
  plan.ignores_sigpipe = !launch.docker && !launch.runc;  // as Hadoop's executor leaves it
  if (!launch.runc) return;
  plan.work_dir = launch.runc->work_dir;
  plan.filter = launch.runc->filter;
  set_default(plan.environment, "PATH", kUsualPath);
}

void plan_for_bobbin(const Container& container, JobPlan& plan) {
  plan.work_dir = container.terms.has_fixed_paths ? kMovableWork : container.record.work_dir;
  if (!container.spec.attach)
    plan.log_dir = container.terms.has_fixed_paths ? kMovableLogs : container.record.log_dir;
  plan.login_environment = true;
  if (container.terms.has_fixed_paths) set_default(plan.environment, "HOME", kMovableWork);
  plan.links_dir = plan.work_dir;
  if (!plan.command.empty()) set_default(plan.environment, "PWD", plan.work_dir);
  set_default(plan.environment, "CONTAINER_ID", container.id.str());
  for (const Resource& each : container.record.resources->list) {
    if (container.record.starts == 0 && each.role == Role::kLinked)
      plan.links.push_back(link_to(container.record, container.terms, each));
  }
  if (!container.record.moves->transit) return;
  for (const api::LocalResource& old : container.record.moves->transit->old_links) {
    const auto link = std::ranges::find(plan.links, old.name, &Link::name);
    if (link != plan.links.end()) link->present = old.url;
  }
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
  if (!container.record.moves->checkpoint) launch.inherit_from = container.inherit_from;  // who may be gone
  launch.work_dir = container.record.work_dir;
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
  launch.directories.push_back({container.record.work_dir});
  if (!spec.attach) launch.directories.push_back({container.record.log_dir});
  return launch;
}

JobPlan job_plan(const Container& container) {
  JobPlan plan{container.command(), container.spec.environment};
  plan.linger_ms =
      container.is_service() ? 0 : container.record.attempt.linger_ms;  // its children end with it
  container.spec.nodemanager ? plan_for_nodemanager(*container.spec.nodemanager, plan)
                             : plan_for_bobbin(container, plan);
  plan_for_services(container, plan);
  return plan;
}

JobPlan native_plan(const Container& container) {
  JobPlan plan = job_plan(container);
  if (plan.login_environment) set_default(plan.environment, "PATH", kUsualPath);
  return plan;
}

JobPlan exec_plan(const JobPlan& job, std::vector<std::string> command,
                  const std::vector<std::string>& environment) {
  JobPlan plan{std::move(command), job.environment};
  plan.environment.insert(plan.environment.end(), environment.begin(), environment.end());
  drop_overridden(plan.environment);
  set_default(plan.environment, "PATH", kUsualPath);
  plan.login_environment = true;
  plan.work_dir = job.work_dir;
  plan.affinity = job.affinity;
  plan.filter = job.filter;
  plan.stay = Stay::kForAnExec;
  return plan;
}

}  // namespace bobbin::daemon
