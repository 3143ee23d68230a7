// Containers that the helper launches. All that the daemon learns of them comes from their status files.
#pragma once

#include <map>

#include "executor/daemon/runtime/cgroup_watch.h"
#include "executor/daemon/runtime/helper_link.h"
#include "executor/daemon/runtime/runtime.h"
#include "executor/daemon/state/registry.h"
#include "executor/job/status_file.h"

namespace bobbin::daemon {

class NativeRuntime : public Runtime {
 public:
  NativeRuntime(Loop& loop, HelperLink& helper, const cgroups::Layout& layout)
      : loop_(loop), helper_(helper), layout_(layout) {}

  // Starts to watch the status files, and deletes those that no container has.
  Result<> open(const Registry& registry);

  void start(const ContainerPtr& container) override;
  void recover(const ContainerPtr& container) override;
  void signal(const Container& container, int number, Done done) override;
  void set_frozen(const Container& container, bool frozen, Done done) override;
  void kill(const Container& container, Done done) override;
  Result<cgroups::Placement> cgroups_of(const Container& container) const override;
  void release(const Container& container, Done done) override;
  void mark_refused(uint64_t attempt) override;
  void forget(uint64_t attempt) override;

 private:
  struct Attempt {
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
  void end_as_lost(uint64_t number);
  void ask_engine_for_status(uint64_t number, int tries_left);
  void end(uint64_t number, Ending ending);

  Loop& loop_;
  HelperLink& helper_;
  const cgroups::Layout& layout_;
  Fd directory_;
  Watch notices_;
  Timer second_look_;
  std::map<uint64_t, Attempt> attempts_;
};

}  // namespace bobbin::daemon
