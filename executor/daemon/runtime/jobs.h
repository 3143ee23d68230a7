// The containers' processes, whatever their runtime. All that the daemon learns of them comes from their
// status files.
#pragma once

#include <map>

#include "cgroups/usage.h"
#include "executor/daemon/runtime/cgroup_watch.h"
#include "executor/daemon/runtime/helper_link.h"
#include "executor/daemon/runtime/runtime.h"
#include "executor/daemon/state/registry.h"
#include "executor/job/status_file.h"

namespace bobbin::daemon {

struct Started {
  pid_t pid = 0;
  uid_t uid = 0;
  pid_t monitor_pid = 0;
  std::vector<std::string> engine_cgroups;
};

// The driver hears these.
class JobNews {
 public:
  virtual ~JobNews() = default;
  virtual void hear_started(const ContainerPtr& container, const Started& started) = 0;
  virtual void hear_ended(const ContainerPtr& container, const Ending& ending) = 0;
};

// No callback runs during the call that it was given to.
class Jobs {
 public:
  Jobs(Loop& loop, HelperLink& helper, const cgroups::Layout& layout, JobNews& news)
      : loop_(loop), helper_(helper), layout_(layout), news_(news) {}

  // Starts to watch the status files, and deletes those that no container has.
  Result<> open(const Registry& registry);

  // Both lead to hear_ended, exactly once, and before it to hear_started if the job runs.
  void start(const ContainerPtr& container);
  void recover(const ContainerPtr& container);

  void signal(const Container& container, int number, Done done);
  // Done when the kernel has been asked; the cgroup's events say when it has complied.
  void set_frozen(const Container& container, bool frozen, Done done);
  void kill(const Container& container, Done done);

  Result<cgroups::Placement> cgroups_of(const Container& container) const {
    return runtime_of(container).cgroups_of(container, layout_);
  }
  // Its CPU time and its peak include those from before a restore.
  Usage usage_of(const Container& container) const;

  // Gives up what is left of an attempt that has ended.
  void release(const Container& container, Done done);
  // Keeps the next daemon from launching it after all, when the database has no room for its refusal.
  void mark_refused(uint64_t attempt);
  // Drops the status file, once the daemon has stored how the attempt ended.
  void forget(uint64_t attempt);

 private:
  struct Watched {
    ContainerPtr container;
    bool answered = false;  // by the helper
    bool closed = false;    // nobody can write to the status file any more
    bool started = false;
    bool sweeping = false;
    std::optional<Error> refusal;
    std::unique_ptr<CgroupWatch> orphaned;
  };

  Result<> launch(const ContainerPtr& container);
  Result<Fd> create_status_file(uint64_t number) const;
  void hear_answer(uint64_t number, const Result<>& answer);
  void hear_notices();
  void inspect(uint64_t number, bool test_lock);
  void inspect_all();
  void conclude_unrecorded(uint64_t number, const StatusFile& file);
  void sweep(uint64_t number);
  void end_unseen(uint64_t number, std::optional<int> status);
  void end(uint64_t number, Ending ending);

  Loop& loop_;
  HelperLink& helper_;
  const cgroups::Layout& layout_;
  JobNews& news_;
  Fd directory_;
  Watch notices_;
  Timer second_look_;
  std::map<uint64_t, Watched> attempts_;
};

}  // namespace bobbin::daemon
