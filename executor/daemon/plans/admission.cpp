#include "executor/daemon/plans/admission.h"

#include <set>

#include "common/clock.h"
#include "common/socket.h"
#include "executor/daemon/plans/service_spec.h"
#include "executor/daemon/plans/versions.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

constexpr size_t kMaxTokenBytes = 128;
constexpr size_t kMaxCommandBytes = 6 << 20;  // the most that the kernel ever takes
constexpr size_t kMaxFiles = kMaxDescriptors - 1 - op::Launch::kFirstFile;

Result<> check_attachments(const api::Spec& spec, size_t attachments) {
  const size_t files = spec.nodemanager ? spec.nodemanager->files.size() : 0;
  if (files > kMaxFiles) return fail(Cause::kInvalid, "a launch copies at most ", kMaxFiles, " files");
  if (spec.nodemanager && !spec.attach)
    return fail(Cause::kInvalid, "a NodeManager's launch must be attached");
  const size_t needed = spec.attach ? api::kFirstFile + files : 0;
  if (attachments != needed)
    return fail(Cause::kInvalid, "this call must carry ", needed, " descriptors, not ", attachments);
  return {};
}

std::optional<std::string> variable(const api::Spec& spec, std::string_view name) {
  for (const auto& each : spec.environment) {
    if (each.starts_with(text(name, "="))) return each.substr(name.size() + 1);
  }
  return std::nullopt;
}

// Under a NodeManager, the plug-in has acted on YARN's variables already.
Result<> settle_isolation(api::Spec& spec, const Settings& settings) {
  if (!spec.nodemanager && !spec.image_file)
    spec.image_file = variable(spec, "YARN_CONTAINER_RUNTIME_DOCKER_IMAGE_FILE");
  if (!spec.nodemanager && !spec.image) spec.image = variable(spec, "YARN_CONTAINER_RUNTIME_DOCKER_IMAGE");
  if (!spec.nodemanager && !spec.image_layout)
    spec.image_layout = variable(spec, "YARN_CONTAINER_RUNTIME_DOCKER_IMAGE_LAYOUT");
  if (spec.image_layout) TRY(Source::parse(*spec.image_layout));
  const bool marked = std::any_of(spec.resources.begin(), spec.resources.end(), [](const auto& each) {
    return Source::parse(each.url).value_or(Source()).image;
  });
  const bool docker = spec.nodemanager ? spec.nodemanager->docker.has_value()
                                       : spec.image || spec.image_file || spec.image_layout || marked;
  if (!spec.isolation)
    spec.isolation = docker             ? Isolation::kDocker
                     : spec.nodemanager ? settings.yarn_isolation
                                        : Isolation::kStandard;
  if (docker == (spec.isolation == Isolation::kDocker)) return {};
  if (!docker) return fail(Cause::kInvalid, "a Docker container needs an image");
  return fail(Cause::kInvalid, "a Docker container cannot have the isolation ",
              name_of(spec.isolation.value_or(Isolation::kDocker)), ", and cannot be checkpointed or moved");
}

Result<> check_mounts(const api::Spec& spec) {
  constexpr size_t kMaxMounts = 64;
  if (spec.mounts.size() > kMaxMounts)
    return fail(Cause::kInvalid, "a container has at most ", kMaxMounts, " mounts");
  for (const auto& [source, target] : spec.mounts) {
    if (spec.isolation == Isolation::kHadoop || spec.isolation == Isolation::kDocker)
      return fail(Cause::kInvalid, "a mount needs the isolation standard or movable");
    const auto names = path_names(target);
    if (!source.starts_with('/') || !target.starts_with('/') || contains(names, ".."))
      return fail(Cause::kInvalid, "the mount of ", quote(source), " at ", quote(target),
                  " needs absolute paths");
    if (names.empty() || names.front() == "bobbin" || names.front() == "proc")
      return fail(Cause::kInvalid, "a mount at ", quote(target), " would hide what Bobbin puts there");
  }
  return {};
}

Record first_record(const ContainerId& id, const api::Spec& spec, const Settings& settings) {
  Record record;
  record.created_ms = now_ms();
  record.attempt.cgroup_parent = settings.cgroup_parent;
  record.cache_dir = settings.cache_dir;
  if (spec.isolation == Isolation::kDocker) record.state = State::kPreparing;
  if (!spec.resources.empty()) record.state = State::kLocalizing;
  record.work_dir = spec.nodemanager ? spec.nodemanager->work_dir : text(settings.work_dir, "/", id);
  if (spec.nodemanager) record.log_dir = spec.nodemanager->log_dir;
  if (!spec.attach) record.log_dir = text(settings.log_dir, "/", id);
  return record;
}

}  // namespace

Result<> check_command(const std::vector<std::string>& command, const std::vector<std::string>& environment) {
  if (command.empty() || command.front().empty()) return fail(Cause::kInvalid, "the command is missing");
  size_t bytes = 0;
  for (const auto& each : command) bytes += each.size() + sizeof(char*);
  for (const auto& each : environment) {
    bytes += each.size() + sizeof(char*);
    if (each.starts_with('=') || !contains(each, '='))
      return fail(Cause::kInvalid, "invalid environment variable ", quote(each), ": write NAME=VALUE");
  }
  if (bytes > kMaxCommandBytes)
    return fail(Cause::kInvalid, "the command and environment are larger than the limit of ",
                format_size(kMaxCommandBytes));
  return {};
}

void drop_overridden(std::vector<std::string>& environment) {
  std::set<std::string> seen;
  std::vector<std::string> kept;
  for (auto each = environment.rbegin(); each != environment.rend(); ++each) {
    if (seen.insert(each->substr(0, each->find('='))).second) kept.push_back(std::move(*each));
  }
  environment.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

Result<> check_token(const std::string& token) {
  if (token.size() <= kMaxTokenBytes) return {};
  return fail(Cause::kInvalid, "the token is longer than ", kMaxTokenBytes, " bytes");
}

Result<> check_limits(const api::Limits& limits) {
  if (limits.memory_bytes.value_or(kMinMemoryBytes) < kMinMemoryBytes) {
    return fail(Cause::kInvalid, "a memory limit of ", format_size(limits.memory_bytes.value_or(0)),
                " is below the least, ", format_size(kMinMemoryBytes), "; write it with a unit, like 512M");
  }
  if (const double cpus = limits.cpus.value_or(1); cpus < kMinCpus || cpus > kMaxCpus)
    return fail(Cause::kInvalid, "cpus must be from 0.01 to 100000");
  // The init counts as one.
  if (const uint32_t pids = limits.pids.value_or(2); pids < 2 || pids > kMaxPids)
    return fail(Cause::kInvalid, "pids must be from 2 to ", kMaxPids);
  return {};
}

Result<ContainerPtr> admit(api::Spec spec, size_t attachments, const Settings& settings) {
  ContainerId id = TRY(ContainerId::parse(spec.id ? *spec.id : random_hex(12)));
  TRY(check_user_name(spec.user));
  drop_overridden(spec.environment);
  TRY(settle_isolation(spec, settings));
  TRY(settle_service(spec));
  const bool images_own = spec.command.empty() && spec.isolation == Isolation::kDocker;
  TRY(check_command(images_own ? std::vector<std::string>{"image"} : spec.command, spec.environment));
  TRY(check_limits(spec.limits));
  TRY(check_mounts(spec));
  TRY(check_attachments(spec, attachments));
  TRY(check_token(spec.token));
  if (spec.application) TRY(context(ContainerId::parse(*spec.application), "the application's name"));
  if (spec.nodemanager && !spec.resources.empty())
    return fail(Cause::kInvalid, "a NodeManager localizes its own containers' resources");
  spec.id = id.str();
  Record record = first_record(id, spec, settings);
  if (!spec.resources.empty())
    TRY(add_resources(record.resources.edit(), std::exchange(spec.resources, {}), true));
  return std::make_shared<Container>(std::move(id), std::move(spec), std::move(record));
}

}  // namespace bobbin::daemon
