// What a job inherits that only root could raise: resource limits, nice level and out-of-memory score.
// The helper reads them from a process, and never takes the daemon's word for them.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "common/fd.h"
#include "common/resources.h"
#include "helper/shared/namespaces.h"

namespace bobbin::helper {

// An opportunistic job is the kernel's first choice when memory runs out. No job shares its NodeManager's
// protection: at -1000 it would hang at its limit.
constexpr int oom_score_for(ExecutionType type, int inherited) {
  return type == ExecutionType::kOpportunistic ? 1000 : std::max(inherited, 0);
}

class Inheritance {
 public:
  // Call it first thing, while the helper still has its caller's values.
  static Result<Inheritance> of_caller();
  // Fails unless the process is wholly `owner`'s. Opens its `namespaces` too, if they are wanted.
  static Result<Inheritance> of_process(pid_t pid, uid_t owner, Namespaces* namespaces);

  Result<> apply() const;
  Result<> apply_to(pid_t pid) const;
  // Takes from a thread whatever it has beyond these values.
  Result<> confine(pid_t thread, ExecutionType type) const;
  int nice() const { return nice_; }
  int oom_score() const { return oom_score_; }

 private:
  static Result<Inheritance> read(const Fd& process);

  struct Limit {
    rlim_t soft = 0;
    rlim_t hard = 0;
    BOBBIN_FIELDS(soft, hard)
  };

  std::vector<Limit> limits_;  // in the kernel's order
  int nice_ = 0;
  int oom_score_ = 0;

 public:
  BOBBIN_FIELDS(limits_, nice_, oom_score_)
};

}  // namespace bobbin::helper
