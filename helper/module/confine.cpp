// The one part of Inheritance that only modules need.
#include "helper/shared/inheritance.h"

namespace bobbin::helper {

Result<> Inheritance::confine(pid_t thread, ExecutionType type) const {
  const Fd process = TRY(open_path(text("/proc/", thread), kDirectory));
  Inheritance least = TRY(read(process));
  least.nice_ = std::max(least.nice_, nice_);
  for (size_t resource = 0; resource < limits_.size(); ++resource) {
    Limit& limit = least.limits_[resource];
    limit.hard = std::min(limit.hard, limits_[resource].hard);
    limit.soft = std::min(limit.soft, limit.hard);
  }
  TRY(least.apply_to(thread));
  const int score = oom_score_for(type, oom_score_);
  return least.oom_score_ >= score ? Result<>() : write_beneath(process, "oom_score_adj", text(score));
}

}  // namespace bobbin::helper
