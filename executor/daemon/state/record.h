// What is stored of a container beside its spec. Members' names are the stored keys.
#pragma once

#include <algorithm>

#include "executor/daemon/parts/image.h"
#include "executor/daemon/parts/moves.h"
#include "executor/daemon/parts/resources.h"
#include "executor/daemon/parts/scheduling.h"

namespace bobbin::daemon {

// A feature's own fields. A container that has never used the feature has none, and they read as their
// defaults.
template <class T>
struct Part : std::optional<T> {
  const T& operator*() const {
    static const T kDefaults;
    return this->has_value() ? this->value() : kDefaults;
  }
  const T* operator->() const { return &**this; }
  T& edit() { return this->has_value() ? this->value() : this->emplace(); }
};

// The latest try at starting the job.
struct Attempt {
  uint64_t number = 0;  // unique and rising. It names the status file
  std::string boot_id;  // of the machine
  std::string cgroup_parent;
  uint32_t linger_ms = 0;  // see JobPlan
  int64_t started_ms = 0;
  int32_t pid = 0;
  int32_t monitor_pid = 0;
  std::vector<std::string> engine_cgroups;  // those that Bobbin did not make
  bool released = true;                     // the helper holds no record of it
  BOBBIN_FIELDS(number, boot_id, cgroup_parent, linger_ms, started_ms, pid, monitor_pid, engine_cgroups,
                released)
};

struct Pause {
  std::optional<api::PausedBy> by;  // while STARTING, a pause that is still to come
  int64_t asked_ms = 0;
  int64_t frozen_ms = 0;  // when it last became PAUSED
  BOBBIN_FIELDS(by, asked_ms, frozen_ms)
};

// An order to end the job.
struct Stop {
  int64_t ordered_ms = 0;
  int64_t kill_at_ms = 0;  // when the grace period ends
  bool while_paused = false;
  std::optional<int32_t> status;  // reported in place of the job's own
  BOBBIN_FIELDS(ordered_ms, kill_at_ms, while_paused, status)
};

struct Exit {
  int32_t status = kStatusUnknown;
  int64_t time_ms = 0;
  std::optional<Cause> refusal;  // the helper would not launch it
  Usage usage;
  bool left_results = false;  // in its directories, which Spec::keep_files spares
  BOBBIN_FIELDS(status, time_ms, refusal, usage, left_results)
};

// One line of a container's timeline.
struct Moment {
  int64_t time_ms = 0;
  State state = State::kQueued;
  std::string reason;
  BOBBIN_FIELDS(time_ms, state, reason)
};

struct Record {
  uint32_t version = 2;
  State state = State::kQueued;
  uint64_t arrival = 0;  // unique and rising
  int64_t created_ms = 0;
  std::optional<uint32_t> uid;
  int32_t client_pid = 0;
  std::string work_dir;
  std::string log_dir;
  std::string cache_dir;
  uint32_t starts = 0;
  bool removing = false;
  std::string diagnostics;
  std::vector<Moment> timeline;
  uint64_t moments_left_out = 0;
  Attempt attempt;
  Pause pause;
  Stop stop;
  Exit exit;
  Part<ResourcePart> resources;
  Part<UpgradePart> upgrade;
  Part<ImagePart> image;
  Part<MovePart> moves;
  Part<SchedulingPart> scheduling;
  BOBBIN_FIELDS(version, state, arrival, created_ms, uid, client_pid, work_dir, log_dir, cache_dir, starts,
                removing, diagnostics, timeline, moments_left_out, attempt, pause, stop, exit, resources,
                upgrade, image, moves, scheduling)

  bool is_complete() const { return state == State::kComplete; }
  bool is_stopped() const { return is_complete() || state == State::kCheckpointed; }
  bool is_unready() const { return state == State::kLocalizing || state == State::kPreparing; }
  bool is_waiting() const { return is_unready() || state == State::kQueued; }
  bool has_started() const { return attempt.started_ms != 0; }
  bool has_no_process() const {
    return is_waiting() || is_stopped() || is_restarting(Restart::kSwapping) ||
           (state == State::kRelocating && is_receiving());
  }
  bool is_restarting(Restart step) const {
    return state == State::kReinitializing && upgrade->restart == step;
  }
  bool lacks_resources() const {
    return std::ranges::any_of(resources->list,
                               [](const auto& each) { return each.initial && each.is_pending(); });
  }

  std::optional<Step> move_step() const {
    return moves->transit ? std::optional(moves->transit->step) : std::nullopt;
  }
  bool is_in_transit(const std::string& name) const { return moves->transit && moves->transit->name == name; }
  // Its next start waits for its files or its memory, from another node or from a checkpoint.
  bool is_receiving() const {
    return move_step() >= Step::kWaiting && move_step() != Step::kArrived &&
           (moves->report.mode == api::MoveMode::kLive || moves->transit->carries_files);
  }
  bool is_restoring() const { return is_receiving() && moves->report.mode == api::MoveMode::kLive; }

  // Bobbin has saved it for a shutdown or a preemption, and will bring it back. Meanwhile it is paused and
  // resumed, and holds room, as if it ran.
  bool is_parked() const {
    return state == State::kCheckpointed && moves->checkpoint &&
           moves->checkpoint->saved_for != api::SavedFor::kRequest;
  }
  bool is_being_parked() const {
    return moves->transit && moves->transit->saved_for != api::SavedFor::kRequest;
  }

  void diagnose(std::string_view sentence) { diagnostics += text(diagnostics.empty() ? "" : "; ", sentence); }
};

}  // namespace bobbin::daemon
