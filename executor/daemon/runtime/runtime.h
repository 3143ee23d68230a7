// What differs between the ways of running a container. Whatever is the same, such as freezing it and reading
// its status file, is in jobs.h. No one else asks which way it is.
#pragma once

#include "cgroups/placement.h"
#include "executor/daemon/runtime/helper_link.h"
#include "executor/daemon/state/container.h"

namespace bobbin::daemon {

// How one attempt at running a container ended.
struct Ending {
  bool interrupted = false;  // the job never ran, and nothing says that it cannot
  int exit_status = kStatusBobbinFailed;
  std::string diagnostic;
  std::optional<Cause> refusal;
  int64_t time_ms = 0;
  bool may_pass = false;  // the refusal is for a fault of the node's, such as a full disk
  bool image_is_gone = false;
};

class Runtime {
 public:
  virtual ~Runtime() = default;

  // What the helper and the init are told.
  virtual Operation launch(const Container& container) const = 0;
  virtual JobPlan plan(const Container& container) const = 0;
  virtual Operation signal(const Container& container, int number) const = 0;
  virtual Operation release(const Container& container) const = 0;

  virtual Result<cgroups::Placement> cgroups_of(const Container& container,
                                                const cgroups::Layout& layout) const = 0;
  // Whether its end may be reported before its cgroups are gone.
  virtual bool cgroups_are_apart(const Container& container) const = 0;

  // Of a launch that the helper failed, if the runtime has its own word for that.
  virtual std::optional<Ending> explain_refusal(const Error& error) const = 0;
  // For a job that has ended with no monitor to see it. `found` may be called at once.
  virtual void find_lost_status(Loop& loop, HelperLink& helper, const ContainerId& id,
                                const std::function<void(std::optional<int>)>& found) const = 0;
};

const Runtime& native_runtime();
const Runtime& docker_runtime();

inline const Runtime& runtime_of(const Container& container) {
  return container.spec.isolation == Isolation::kDocker ? docker_runtime() : native_runtime();
}

}  // namespace bobbin::daemon
