// Changing what a recorded container may use.
#include "cgroups/limits.h"
#include "helper/shared/members.h"
#include "helper/shared/perform.h"

namespace bobbin::helper {
namespace {

constexpr int kMaxPasses = 10;

// Says whether the score changed.
Result<bool> set_oom_score(pid_t pid, const cgroups::Place& place, int score) {
  const Fd process = TRY(open_member(pid, place));
  if (trim(TRY(read_beneath(process, "oom_score_adj", 64))) == text(score)) return false;
  return write_beneath(process, "oom_score_adj", text(score)).map([] { return true; });
}

// A process that is forked during a pass inherits the old score, so the passes go on until one changes
// nothing.
Result<> set_oom_scores(const cgroups::Cgroup& cgroup, const cgroups::Place& place, int score) {
  bool changed = true;
  for (int pass = 0; changed && pass < kMaxPasses; ++pass) {
    changed = false;
    for (const pid_t pid : TRY(all_processes(cgroup))) {
      auto set = set_oom_score(pid, place, score);
      if (!has_left(set)) changed = TRY(std::move(set)) || changed;
    }
  }
  return {};
}

}  // namespace

template <>
Result<> perform(const Context& helper, const op::SetAllocation& request, Call& /*call*/) {
  const Record record = TRY(helper.records.read(request.id));
  const auto placement = TRY(helper.placement_of(request.id, record));
  const cgroups::Cgroup cgroup = TRY(helper.open_cgroup(placement.front()));
  const Fd turn = TRY(helper.records.lock(request.id));
  TRY(cgroups::apply_limits(placement, request.limits));

  TRY(cgroups::apply_cpu_priority(placement, {request.execution_type, record.nice}));
  return set_oom_scores(cgroup, placement.front(), oom_score_for(request.execution_type, record.oom_score));
}

}  // namespace bobbin::helper
