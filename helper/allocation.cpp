// The operations on what a recorded container may use.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <bit>

#include "cgroups/delegation.h"
#include "cgroups/limits.h"
#include "cgroups/reclaim.h"
#include "common/process.h"
#include "helper/shared/perform.h"

namespace bobbin::helper {
namespace {

constexpr int kMaxPasses = 10;
constexpr size_t kMaxMapsBytes = 128 << 20;

Result<std::vector<pid_t>> all_processes(const cgroups::Cgroup& cgroup) {
  std::vector<pid_t> pids = cgroups::children_processes(cgroup);
  for (const pid_t pid : TRY(cgroup.processes())) pids.push_back(pid);
  return pids;
}

// The directory stays with one process, whose cgroup is checked through it. ESRCH if that is another.
Result<Fd> open_member(pid_t pid, const cgroups::Place& place) {
  Fd process = TRY(open_path(text("/proc/", pid), kDirectory));
  const auto lines = split(TRY(read_beneath(process, "cgroup", 1 << 20)), '\n');
  if (lines.empty() || !lines.back().starts_with("0::") ||
      (lines.back() + "/").find(text("/", place.path, "/")) == std::string::npos)
    return fail_with_errno(ESRCH, "process ", pid);
  return process;
}

template <class T>
bool has_left(const Result<T>& result) {
  return failed_with(result, ENOENT) || failed_with(result, ESRCH);
}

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

// One call takes at most 2 GiB. A range that the job has unmapped meanwhile is no matter.
void advise_needed(const Fd& process, iovec range) {
  while (range.iov_len > 0) {
    const long done = syscall(SYS_process_madvise, process.get(), &range, 1, MADV_WILLNEED, 0);
    if (done <= 0) return;
    range = {static_cast<char*>(range.iov_base) + done, range.iov_len - done};
  }
}

// Advice about a pidfd whose process has ended fails, so the pid cannot have been used again in between.
Result<> swap_in(pid_t pid, const cgroups::Place& place) {
  const Fd process = TRY(open_pidfd(pid));
  const std::string maps = TRY(read_beneath(TRY(open_member(pid, place)), "smaps", kMaxMapsBytes));
  iovec range{};
  for (const std::string& line : split(maps, '\n')) {
    uintptr_t start = 0;
    const char* last = line.data() + line.size();
    if (const char* dash = std::from_chars(line.data(), last, start, 16).ptr; *dash == '-') {
      uintptr_t end = start;
      std::from_chars(dash + 1, last, end, 16);
      range = {std::bit_cast<void*>(start), end - start};
    }
    if (line.starts_with("Swap:") && !line.ends_with(" 0 kB")) advise_needed(process, range);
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

template <>
Result<> perform(const Context& helper, const op::Reclaim& request, Call& /*call*/) {
  const auto placement = TRY(helper.placement_of(request.id, TRY(helper.records.read(request.id))));
  const cgroups::Place* memory = cgroups::place_with(placement, "memory");
  if (memory == nullptr) return fail(Cause::kCgroup, "this host has no memory cgroup controller");
  const Fd turn = TRY(helper.records.lock(request.id));
  return cgroups::reclaim(TRY(helper.open_cgroup(*memory)), memory->borrowed,
                          TRY(helper.open_cgroup(placement.front())));
}

template <>
Result<> perform(const Context& helper, const op::SwapIn& request, Call& /*call*/) {
  const auto placement = TRY(helper.placement_of(request.id, TRY(helper.records.read(request.id))));
  for (const pid_t pid : TRY(all_processes(TRY(helper.open_cgroup(placement.front()))))) {
    if (auto advised = swap_in(pid, placement.front()); !has_left(advised)) TRY(std::move(advised));
  }
  return {};
}

}  // namespace bobbin::helper
