// The part of a container's record that moves/ owns: its checkpoints and moves.
#pragma once

#include "checkpoint/handover.h"
#include "executor/api/types.h"

namespace bobbin::daemon {

using checkpoint::Step;

// The journal of one move, checkpoint or restore. It goes when nothing of that is left to do or to tell.
struct Transit {
  std::string name;
  Step step = Step::kCopying;
  int64_t deadline_ms = 0;
  bool was_paused = false;
  std::string origin_id;  // the rest is the target's
  uint64_t origin_arrival = 0;
  bool keep_origin = false;
  bool must_tell = false;
  int64_t go_ms = 0;
  bool carries_files = false;                 // of a restart
  std::vector<api::LocalResource> old_links;  // that come among those files, with their targets
  std::string kept_dir;                       // the work directory, set aside for a restore
  uint64_t kept_inode = 0;
  api::SavedFor saved_for = api::SavedFor::kRequest;
  BOBBIN_FIELDS(name, step, deadline_ms, was_paused, origin_id, origin_arrival, keep_origin, must_tell, go_ms,
                carries_files, old_links, kept_dir, kept_inode, saved_for)
};

// A file of a NodeManager's cgroup, which a reboot takes away.
struct CgroupSetting {
  std::string path;
  std::string value;
  BOBBIN_FIELDS(path, value)
};

// The one that `restore` runs, which is a file of this name in the daemon's directory.
struct Checkpoint {
  std::string name;
  bool left_running = false;
  api::SavedFor saved_for = api::SavedFor::kRequest;  // until a restore has been tried
  std::vector<CgroupSetting> cgroups;
  BOBBIN_FIELDS(name, left_running, saved_for, cgroups)
};

// A NodeManager's paths, as a job that has moved still sees them.
struct View {
  std::string work_dir;
  std::string log_dir;
  std::vector<api::LocalResource> links;
  BOBBIN_FIELDS(work_dir, log_dir, links)
};

struct MovePart {
  std::optional<Transit> transit;
  api::Move report;
  std::string former;  // the name of the last transit
  std::string token;
  std::string left_by;            // the name of the move that took it away...
  bool files_went_along = false;  // ...and whether they did, with that move
  std::optional<Checkpoint> checkpoint;
  std::optional<View> view;
  std::vector<std::string> kept_dirs;  // work directories from before a restore
  Usage earlier;                       // what the job had used before its last restore
  std::vector<int32_t> former_pids;    // by which a NodeManager may still know it
  BOBBIN_FIELDS(transit, report, former, token, left_by, files_went_along, checkpoint, view, kept_dirs,
                earlier, former_pids)

  const std::string& name() const { return transit ? transit->name : former; }
};

}  // namespace bobbin::daemon
