// All that the daemon knows of one container.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "executor/api/types.h"
#include "executor/daemon/state/resource.h"
#include "executor/daemon/state/transit.h"
#include "executor/events/loop.h"
#include "executor/tasks/image.h"

namespace bobbin::daemon {

// The same on every node, so that a container can move without noticing.
constexpr const char* kMovableWork = "/bobbin/work";
constexpr const char* kMovableLogs = "/bobbin/logs";
constexpr const char* kMovableCache = "/bobbin/cache";

// The steps of REINITIALIZING. While swapping, the container has no process.
enum class Restart : uint8_t { kStopping, kSwapping, kStarting };
constexpr auto names_of(Restart /*tag*/) { return std::array{"stopping", "swapping", "starting"}; }

// One line of a container's timeline.
struct Moment {
  int64_t time_ms = 0;
  State state = State::kQueued;
  std::string reason;
  BOBBIN_FIELDS(time_ms, state, reason)
};

constexpr std::string_view kKilledWhilePaused = "the node ran out of memory while it was paused";

// Of the latest pause.
struct PauseRecord {
  bool swaps_out = false;
  std::optional<uint64_t> oom_kills_before;
  BOBBIN_FIELDS(swaps_out, oom_kills_before)

  bool was_damaged(const Usage& now) const { return oom_kills_before && now.oom_kills > *oom_kills_before; }
};

// The container that needs another's room.
struct Preemptor {
  std::string id;
  bool same_user = false;  // otherwise the victim's owner is not told its id
  BOBBIN_FIELDS(id, same_user)
};

// Stored beside the spec, and saved before the daemon acts on it.
struct Progress {
  State state = State::kQueued;
  uint64_t arrival = 0;  // unique and rising, as is...
  uint64_t attempt = 0;  // ...this, for each try at starting. It names the status file
  std::string boot_id;   // of the machine, at that try
  std::optional<uint32_t> uid;
  int32_t client_pid = 0;
  int32_t pid = 0;
  int32_t monitor_pid = 0;
  std::string cgroup_parent;
  std::string work_dir;
  std::string log_dir;
  int64_t created_ms = 0;
  int64_t started_ms = 0;
  int64_t paused_ms = 0;
  int64_t finished_ms = 0;
  std::optional<api::PausedBy> paused_by;  // while STARTING, a pause that is still to come
  int64_t kill_ordered_ms = 0;
  bool killed_while_paused = false;
  int64_t kill_at_ms = 0;              // when the grace period ends
  std::optional<int32_t> kill_status;  // reported in place of the job's own
  int32_t exit_status = kStatusUnknown;
  std::string diagnostics;
  std::optional<Cause> refusal;  // the helper would not launch it
  Usage final_usage;
  bool released = true;  // the helper holds no record of it
  bool removing = false;
  uint32_t starts = 0;
  std::string cache_dir;
  std::vector<Resource> resources;  // in the order of their numbers
  uint32_t last_resource = 0;
  uint32_t upgraded_through = 0;                           // the last resource that the last upgrade knew of
  std::vector<std::string> command;                        // empty for the spec's, as in...
  std::optional<std::vector<std::string>> former_command;  // ...this, which a rollback returns to
  Restart restart = Restart::kStarting;
  std::vector<Link> swaps;  // still to be made
  std::string restart_token;
  std::string restart_failure;
  int64_t probation_ms = 0;
  int64_t probation_ends_ms = 0;
  int64_t frozen_ms = 0;  // when it last became PAUSED, which stops the probation's clock
  std::string image;      // what the engine is to run
  ImageConfig image_config;
  std::string network;
  std::vector<std::string> image_archives;  // the resources' names
  std::vector<std::string> engine_cgroups;
  std::optional<Transit> transit;
  api::Move move;
  std::string former_move;  // the name of the last transit
  std::string move_token;
  std::string left_by;  // the name of the move that took it away
  std::optional<Checkpoint> checkpoint;
  std::string cache_mount = kMovableCache;  // where the job sees this node's cache
  std::optional<View> view;
  std::vector<Moment> timeline;
  uint64_t moments_left_out = 0;
  PauseRecord pause;
  std::optional<Preemptor> preempted_for;
  bool type_is_pending = false;        // the kernel has yet to hear of a NodeManager's promotion or demotion
  uint32_t linger_ms = 0;              // see JobPlan
  bool files_went_along = false;       // with the move that took it away
  std::vector<std::string> kept_dirs;  // work directories from before a restore
  BOBBIN_FIELDS(state, arrival, attempt, boot_id, uid, client_pid, pid, monitor_pid, cgroup_parent, work_dir,
                log_dir, created_ms, started_ms, paused_ms, finished_ms, paused_by, kill_ordered_ms,
                killed_while_paused, kill_at_ms, kill_status, exit_status, diagnostics, refusal, final_usage,
                released, removing, starts, cache_dir, resources, last_resource, command, former_command,
                restart, swaps, restart_token, restart_failure, probation_ms, probation_ends_ms,
                upgraded_through, frozen_ms, image, image_config, network, image_archives, engine_cgroups,
                transit, move, former_move, move_token, left_by, checkpoint, cache_mount, view, timeline,
                moments_left_out, pause, preempted_for, type_is_pending, linger_ms, files_went_along,
                kept_dirs)

  const std::string& move_name() const { return transit ? transit->name : former_move; }
};

// A change of limits or type that is under way.
struct Update {
  api::Limits limits;
  ExecutionType execution_type = ExecutionType::kGuaranteed;
  bool admitted = false;  // it has its room, and is with the helper
  Done done;
};

struct Container {
  ContainerId id;
  api::Spec spec;
  Progress progress;

  // The rest is lost with the daemon.
  uint64_t changes = 1;  // counts transitions, so that late news of an earlier state is recognized
  std::vector<Fd> attachments;
  pid_t inherit_from = 0;
  bool awaits_client = false;  // the client of an earlier daemon may yet come back for it
  int unsent_results = 0;
  int interruptions = 0;
  bool stored = true;  // the database has its latest progress
  bool releasing = false;
  int holds = 0;            // that keep it from starting: a fault of the node's that may pass, or a move
  bool is_offered = false;  // to another node, so while it is held it claims no room
  bool result_delivered = false;
  bool erased = false;
  std::optional<Error> trouble;  // why the last pause, resume, release or removal failed
  std::optional<std::string> waiting_for;
  std::optional<std::string> unsettled;  // what one end of a move lacks from the other
  bool waits_for_room = false;           // and not merely for a preemption to finish
  bool told_to_end = false;              // by its NodeManager
  std::optional<Update> update;
  // Each is asked after every change, until it answers true.
  std::vector<std::function<bool()>> waiters;

  State state() const { return progress.state; }
  bool is_complete() const { return state() == State::kComplete; }
  bool is_unready() const { return state() == State::kLocalizing || state() == State::kPreparing; }
  bool is_waiting() const { return is_unready() || state() == State::kQueued; }
  bool is_docker() const { return spec.isolation == Isolation::kDocker; }
  bool sees_fixed_paths() const { return is_movable() || is_docker(); }
  bool is_restarting(Restart step) const {
    return state() == State::kReinitializing && progress.restart == step;
  }
  std::optional<Step> step() const {
    return progress.transit ? std::optional(progress.transit->step) : std::nullopt;
  }
  bool is_in_transit(const std::string& name) const {
    return progress.transit && progress.transit->name == name;
  }
  // Its next start waits for its files or its memory, from another node or from a checkpoint.
  bool is_receiving() const {
    return step() >= Step::kWaiting && step() != Step::kArrived &&
           (progress.move.mode == api::MoveMode::kLive || progress.transit->carries_files);
  }
  bool is_restoring() const { return is_receiving() && progress.move.mode == api::MoveMode::kLive; }
  bool is_stopped() const { return is_complete() || state() == State::kCheckpointed; }
  bool has_no_process() const {
    return is_waiting() || is_stopped() || is_restarting(Restart::kSwapping) ||
           (state() == State::kRelocating && is_receiving());
  }
  bool is_service() const { return spec.service.has_value(); }
  bool is_movable() const { return spec.isolation == Isolation::kMovable; }
  const std::vector<std::string>& command() const {
    return progress.command.empty() ? spec.command : progress.command;
  }
  const std::string& application() const { return spec.application ? *spec.application : id.str(); }
  // Empty outside YARN. A localizer's id goes on after a dot.
  std::string yarn_application() const {
    return spec.nodemanager ? yarn_application_of(id.str().substr(0, id.str().find('.'))) : "";
  }
  bool lacks_resources() const {
    return std::ranges::any_of(progress.resources,
                               [](const auto& each) { return each.initial && each.is_pending(); });
  }
  bool has_started() const { return progress.started_ms != 0; }
  bool lacks_attachments() const { return spec.attach && attachments.empty(); }
  bool is_opportunistic() const { return spec.execution_type == ExecutionType::kOpportunistic; }
  void diagnose(std::string_view sentence) {
    progress.diagnostics += text(progress.diagnostics.empty() ? "" : "; ", sentence);
  }
};

using ContainerPtr = std::shared_ptr<Container>;

}  // namespace bobbin::daemon
