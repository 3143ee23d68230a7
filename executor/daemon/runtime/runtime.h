// How the daemon reaches a container. It assumes neither that Bobbin is the job's parent, nor that it made
// the cgroup.
#pragma once

#include "cgroups/usage.h"
#include "executor/daemon/state/container.h"

namespace bobbin::daemon {

struct Started {
  pid_t pid = 0;
  uid_t uid = 0;
  pid_t monitor_pid = 0;
  std::vector<std::string> engine_cgroups;
};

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

// No callback runs during the call that it was given to.
class Runtime {
 public:
  struct Observer {
    std::function<void(const ContainerPtr&, const Started&)> started;
    std::function<void(const ContainerPtr&, const Ending&)> ended;
  };

  virtual ~Runtime() = default;
  void observe(Observer observer) { observer_ = std::move(observer); }

  // Both lead to `ended`, exactly once, and before it to `started` if the job runs.
  virtual void start(const ContainerPtr& container) = 0;
  virtual void recover(const ContainerPtr& container) = 0;

  virtual void signal(const Container& container, int number, Done done) = 0;
  // Done when the kernel has been asked; the cgroup's events say when it has complied.
  virtual void set_frozen(const Container& container, bool frozen, Done done) = 0;
  virtual void kill(const Container& container, Done done) = 0;
  virtual Result<cgroups::Placement> cgroups_of(const Container& container) const = 0;
  Usage usage_of(const Container& container) const {
    return cgroups_of(container).map(cgroups::read_usage).value_or(Usage{});
  }

  // Gives up what is left of an attempt that has ended.
  virtual void release(const Container& container, Done done) = 0;
  // Keeps the next daemon from launching it after all, when the database has no room for its refusal.
  virtual void mark_refused(uint64_t attempt) = 0;
  // Drops the runtime's own note of how an attempt ended, once the daemon has stored that.
  virtual void forget(uint64_t attempt) = 0;

 protected:
  Observer observer_;
};

}  // namespace bobbin::daemon
