#include "executor/scheduler/relief.h"

#include <algorithm>
#include <numeric>

namespace bobbin::scheduler {
namespace {

// Youngest first, but what an operator paused comes last.
std::vector<size_t> in_turn(const std::vector<PausedJob>& jobs) {
  std::vector<size_t> order(jobs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(),
                    [&](size_t index) { return std::pair(!jobs[index].by_operator, jobs[index].birth); });
  return order;
}

// Page tables cannot be swapped out, and are not worth a job's work.
bool is_in_swap(const PausedJob& job) { return job.kept <= job.swapped / 10; }

}  // namespace

// Nothing is ended while memory is on its way to swap. The kernel then makes a job that is short of memory
// wait for the disk.
std::vector<Relief> relieve(NodeMemory node, const std::vector<PausedJob>& jobs) {
  std::vector<Relief> reliefs(jobs.size(), Relief::kNone);
  const std::vector<size_t> order = in_turn(jobs);
  int64_t leaving = 0;
  for (const PausedJob& job : jobs) leaving += job.swapping == Swapping::kUnderWay ? job.kept : 0;
  for (const size_t index : order) {
    if (node.spare + leaving >= node.promised || jobs[index].swapping != Swapping::kPossible) continue;
    reliefs[index] = Relief::kSwapOut;
    leaving += jobs[index].kept;
  }
  for (const size_t index : order) {
    if (leaving > 0 || node.spare >= 0 || is_in_swap(jobs[index])) continue;
    reliefs[index] = Relief::kEnd;
    node.spare += jobs[index].kept;
  }
  return reliefs;
}

}  // namespace bobbin::scheduler
