// The types of the Varlink API, as io.bobbin.Containers.varlink describes them. Field names are the JSON
// keys.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/operations.h"
#include "common/start_signal.h"
#include "common/usage.h"
#include "executor/api/move.h"
#include "executor/api/states.h"
#include "executor/job/plan.h"
#include "executor/tasks/source.h"

namespace bobbin::api {

constexpr std::string_view kContainers = "io.bobbin.Containers";

struct Limits {
  std::optional<uint64_t> memory_bytes;
  std::optional<double> cpus;
  std::optional<uint32_t> pids;
  BOBBIN_FIELDS(memory_bytes, cpus, pids)
};

struct LocalResource {
  std::string name;
  std::string url;
  BOBBIN_FIELDS(name, url)
};

struct DockerLaunch {
  DockerOptions options;
  std::string work_dir;  // empty for the image's
  bool again = false;    // a relaunch: all is as it was the time before
  std::string login;     // as op::Docker has it
  BOBBIN_FIELDS(options, work_dir, again, login)
};

struct RuncLaunch {
  std::vector<std::string> layers;
  std::vector<DockerMount> mounts;
  std::string work_dir;
  std::vector<uint64_t> filter;  // as in JobPlan
  BOBBIN_FIELDS(layers, mounts, work_dir, filter)
};

// A launch whose directories, cgroups and limits a NodeManager owns.
struct NodeManagerLaunch {
  std::string work_dir;
  std::string log_dir;
  std::string pid_file;
  std::vector<std::string> cgroups;
  std::vector<GivenDirectory> given_directories;  // made first, by the helper
  std::vector<PlannedPath> directories;           // then these, as the user
  std::vector<PlannedPath> files;
  std::vector<std::string> shared_directories;  // what a movable container sees at the host's paths
  Affinity affinity;
  std::optional<DockerLaunch> docker;
  std::vector<LocalResource> links;  // that a movable container's script makes, with their targets
  std::optional<RuncLaunch> runc;
  BOBBIN_FIELDS(work_dir, log_dir, pid_file, cgroups, given_directories, directories, files,
                shared_directories, affinity, docker, links, runc)
};

// With `attach`, the call carries these descriptors, and then one for each of NodeManagerLaunch::files.
// The job is killed when the lifeline, a pipe, loses its writer; /dev/null never does.
enum Attachment : uint8_t { kStdin, kStdout, kStderr, kLifeline, kFirstFile };

struct ServiceSpec {
  uint32_t timeout_ms = 30'000;  // to be ready, and to answer a launch
  BOBBIN_FIELDS(timeout_ms)
};

// A directory of the node's that the job sees at `target`.
struct Mount {
  std::string source;
  std::string target;
  BOBBIN_FIELDS(source, target)
};

struct Spec {
  std::optional<std::string> id;
  std::string user;
  std::vector<std::string> command;
  std::vector<std::string> environment;
  ExecutionType execution_type = ExecutionType::kGuaranteed;
  std::optional<Isolation> isolation;
  Limits limits;
  bool attach = false;
  bool auto_remove = false;
  std::string token;  // a Run that repeats an id and a token joins the first, instead of being a duplicate
  std::optional<NodeManagerLaunch> nodemanager;
  std::vector<LocalResource> resources;
  std::optional<std::string> application;
  std::optional<std::string> image;
  std::optional<std::string> image_file;
  std::optional<Origin> origin;
  std::optional<ServiceSpec> service;
  std::optional<std::string> child_of;
  std::optional<std::string> child_group;
  std::vector<Mount> mounts;
  bool keep_files = false;  // auto_remove spares a container whose job has written files
  std::optional<std::string> image_layout;
  BOBBIN_FIELDS(id, user, command, environment, execution_type, isolation, limits, attach, auto_remove, token,
                nodemanager, resources, application, image, image_file, origin, service, child_of,
                child_group, mounts, keep_files, image_layout)
};

enum class PausedBy : uint8_t { kOperator, kNodeManager, kScheduler };
constexpr auto names_of(PausedBy /*tag*/) { return std::array{"operator", "nodemanager", "scheduler"}; }

enum class LocalizationState : uint8_t { kPending, kCompleted, kFailed };
constexpr auto names_of(LocalizationState /*tag*/) { return std::array{"PENDING", "COMPLETED", "FAILED"}; }

struct Localization {
  std::string name;
  std::string url;
  LocalizationState state = LocalizationState::kPending;
  bool staged = false;
  std::optional<std::string> linked_url;
  std::string diagnostics;
  uint64_t bytes = 0;
  uint64_t total_bytes = 0;
  BOBBIN_FIELDS(name, url, state, staged, linked_url, diagnostics, bytes, total_bytes)
};

struct Container {
  std::string id;
  std::string user;
  State state = State::kQueued;
  int32_t exit_status = kStatusUnknown;
  std::string diagnostics;
  bool oom_killed = false;
  ExecutionType execution_type = ExecutionType::kGuaranteed;
  Isolation isolation = Isolation::kStandard;
  bool nodemanager = false;
  std::vector<std::string> command;
  int32_t pid = 0;
  int32_t monitor_pid = 0;
  std::string cgroup;
  std::string work_dir;
  std::string log_dir;
  Limits limits;
  std::optional<Usage> usage;
  std::optional<PausedBy> paused_by;
  std::optional<std::string> waiting_for;
  std::string created_at;
  std::optional<std::string> started_at;
  std::optional<std::string> finished_at;
  std::vector<Localization> localization;
  std::string application;
  uint32_t starts = 0;
  bool can_roll_back = false;
  std::optional<std::string> image;
  std::optional<Move> move;
  bool has_checkpoint = false;
  bool service = false;
  int64_t created_ms = 0;
  std::optional<SavedFor> saved_for;
  BOBBIN_FIELDS(id, user, state, exit_status, diagnostics, oom_killed, execution_type, isolation, nodemanager,
                command, pid, monitor_pid, cgroup, work_dir, log_dir, limits, usage, paused_by, waiting_for,
                created_at, started_at, finished_at, localization, application, starts, can_roll_back, image,
                move, has_checkpoint, service, created_ms, saved_for)
};

struct Event {
  std::string time;
  std::string id;
  std::string user;
  State state = State::kQueued;
  int32_t exit_status = kStatusUnknown;
  std::string diagnostics;
  BOBBIN_FIELDS(time, id, user, state, exit_status, diagnostics)
};

// Parameters and replies.

struct Nothing {
  BOBBIN_FIELDS()
};

struct RunParameters {
  Spec spec;
  bool wait = false;
  bool progress = false;
  BOBBIN_FIELDS(spec, wait, progress)
};

struct IdParameters {
  std::string id;
  BOBBIN_FIELDS(id)
};

struct ListParameters {
  bool usage = false;
  BOBBIN_FIELDS(usage)
};

struct PauseParameters {
  std::string id;
  bool nodemanager = false;
  bool swap_out = false;
  std::optional<std::string> preempted_for;
  BOBBIN_FIELDS(id, nodemanager, swap_out, preempted_for)
};

struct ResumeParameters {
  std::string id;
  bool nodemanager = false;
  BOBBIN_FIELDS(id, nodemanager)
};

struct KillParameters {
  std::string id;
  bool force = false;
  bool detach = false;
  BOBBIN_FIELDS(id, force, detach)
};

struct SignalParameters {
  std::string id;
  int32_t signal = -1;
  BOBBIN_FIELDS(id, signal)
};

struct UpdateParameters {
  std::string id;
  Limits limits;
  std::optional<ExecutionType> execution_type;
  BOBBIN_FIELDS(id, limits, execution_type)
};

struct LogsParameters {
  std::string id;
  bool follow = false;
  BOBBIN_FIELDS(id, follow)
};

struct LocalizeParameters {
  std::string id;
  std::vector<LocalResource> resources;
  bool wait = false;
  BOBBIN_FIELDS(id, resources, wait)
};

struct UpgradeParameters {
  std::string id;
  std::vector<std::string> command;
  std::optional<uint32_t> probation_ms;
  bool wait = false;
  std::string token;
  bool force = false;
  std::optional<std::string> image;
  std::optional<std::string> image_layout;
  BOBBIN_FIELDS(id, command, probation_ms, wait, token, force, image, image_layout)
};

struct RollbackParameters {
  std::string id;
  std::string token;
  BOBBIN_FIELDS(id, token)
};

struct CacheEntry {
  std::string url;
  Visibility visibility = Visibility::kPrivate;
  std::string user;
  std::string application;
  std::string path;
  uint64_t bytes = 0;
  bool in_use = false;
  std::string used_at;
  BOBBIN_FIELDS(url, visibility, user, application, path, bytes, in_use, used_at)
};

struct CacheReply {
  std::vector<CacheEntry> entries;
  uint64_t bytes = 0;
  uint64_t limit_bytes = 0;
  BOBBIN_FIELDS(entries, bytes, limit_bytes)
};

struct Image {
  std::string id;
  std::vector<std::string> tags;
  std::vector<std::string> names;
  uint64_t bytes = 0;
  bool loaded = false;
  bool in_use = false;
  std::optional<std::string> used_at;
  std::optional<std::string> public_layout;
  BOBBIN_FIELDS(id, tags, names, bytes, loaded, in_use, used_at, public_layout)
};

struct ImagesReply {
  std::vector<Image> images;
  BOBBIN_FIELDS(images)
};

struct ContainerReply {
  std::optional<Container>
      container;  // absent only after a NodeManager's pause or resume ahead of the launch
  BOBBIN_FIELDS(container)
};

struct ListReply {
  std::vector<Container> containers;
  BOBBIN_FIELDS(containers)
};

struct EventReply {
  std::optional<Event> event;  // absent in the first reply, which says that the subscription holds
  BOBBIN_FIELDS(event)
};

struct Resources {
  int64_t memory_bytes = 0;
  double cpus = 0;
  BOBBIN_FIELDS(memory_bytes, cpus)
};

struct DaemonReply {
  int32_t pid = 0;
  int32_t helper_pid = 0;
  std::string version;
  uint64_t containers = 0;
  Resources capacity;
  Resources allocated;
  BOBBIN_FIELDS(pid, helper_pid, version, containers, capacity, allocated)
};

}  // namespace bobbin::api
