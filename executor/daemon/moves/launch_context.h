// A container's launch context: all that another node needs to take it in. Checkpoint files hold it, as JSON,
// to which a later release may add fields.
#pragma once

#include "executor/daemon/moves/machine.h"
#include "executor/daemon/resources/cache.h"

namespace bobbin::daemon {

constexpr size_t kMaxCarriedResources = 256;  // each is a mount on the node that it moves to

struct LaunchContext {
  api::Spec spec;  // with today's command
  uint64_t arrival = 0;
  uint32_t uid = 0;
  uint32_t starts = 0;
  std::vector<Resource> resources;
  std::string cache_dir;
  std::string cache_mount;
  std::optional<View> view;
  Machine machine;
  std::string obstacle;       // to a live move, as the origin sees it
  bool offers_files = false;  // for a restart
  Usage usage;                // in a checkpoint
  BOBBIN_FIELDS(spec, arrival, uid, starts, resources, cache_dir, cache_mount, view, machine, obstacle,
                offers_files, usage)
};

LaunchContext launch_context_of(const Container& container);

// Why the container cannot be held still for a copy now; empty if it can.
std::string obstacle_to_freeze(const Container& container);
// Why CRIU cannot take the container as it is now; empty if it can.
std::string obstacle_to_dump(const Container& container);
// Why it cannot be restored here, for a user with this uid, in place of a NodeManager's `launch` if there is
// one.
std::string obstacle_to_restore(const LaunchContext& launch_context, uint32_t uid, const Container* launch);

// Gives a container the resources that the launch context names. For a restore, the job finds each where it
// was.
Result<> carry_resources(const LaunchContext& launch_context, bool restoring, const Cache& cache,
                         const std::string& cache_dir, ResourcePart& part);
// Refuses a source that no longer gives what the job had.
Result<> check_resources_alike(const LaunchContext& launch_context, const Record& record);

}  // namespace bobbin::daemon
