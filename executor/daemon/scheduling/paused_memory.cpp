#include "executor/daemon/scheduling/paused_memory.h"

#include <unistd.h>

#include <cmath>

#include "cgroups/usage.h"
#include "common/clock.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

using scheduler::Relief;
using scheduler::Swapping;
using std::chrono::milliseconds;

constexpr int kMaxInterruptions = 3;
constexpr int64_t kEndingMs = 2000;  // for a killed job's memory to be freed
constexpr uint64_t kLeastSwapBytes = 1 << 20;

// Soon enough for jobs that fill 10 GiB a second.
milliseconds until_next_look(int64_t spare) {
  return milliseconds(std::clamp<int64_t>(spare / (10 << 20), 10, 200));
}

std::string count_kernel_kills() {
  return std::string(keyed_line(read_path("/proc/vmstat", 1 << 20).value_or(""), "oom_kill").value_or(""));
}

}  // namespace

// The work is done from the loop, so that a pause or a resume is answered first.
void PausedMemory::follow(const ContainerPtr& container) {
  if (container->state() == State::kPaused) return core_.loop.post([this, container] { watch(container); });
  if (paused_.erase(container) == 0 || container->state() != State::kResuming) return;
  core_.loop.post([this, container] {
    end_if_damaged(container);
    swap_in(container);
  });
}

void PausedMemory::push_out(const ContainerPtr& container) {
  core_.driver.edit<SchedulingPart>(container).swaps_out = true;
  core_.driver.save(container);
  watch(container);
}

void PausedMemory::watch(const ContainerPtr& container) {
  if (container->state() != State::kPaused) return;
  if (auto& before = core_.driver.edit<SchedulingPart>(container).oom_kills_before; !before) {
    before = core_.jobs.usage_of(*container).oom_kills;
    core_.driver.save(container);
  }
  if (!paused_[container].swap_left && container->record.scheduling->swaps_out) swap_out(container);
  if (!next_look_.pending()) next_look_ = Timer(core_.loop, milliseconds(10), [this] { look(); });
}

void PausedMemory::look() {
  std::erase_if(ending_, [](const ContainerPtr& each) {
    return each->record.is_stopped() ||
           (!each->record.is_being_parked() && now_ms() > each->record.stop.ordered_ms + kEndingMs);
  });
  if (const std::string kills = count_kernel_kills(); std::exchange(kernel_kills_, kills) != kills) {
    for (const auto& [container, pause] : std::map(paused_)) end_if_damaged(container);
  }
  if (paused_.empty()) {
    survey_.stop();
    return ending_.clear();
  }
  const cgroups::Swap swap = cgroups::read_swap();
  const scheduler::NodeMemory node = ending_.empty() ? read_node(swap) : scheduler::NodeMemory{};
  if (node.spare < node.promised) relieve(node, swap, !is_capped());
  next_look_ = Timer(core_.loop, until_next_look(node.spare), [this] { look(); });
}

// A capacity below the machine's memory is a promise to whatever else runs on it.
bool PausedMemory::is_capped() const {
  return core_.settings.policy.capacity.memory < sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

scheduler::NodeMemory PausedMemory::read_node(const cgroups::Swap& swap) {
  const bool can_swap = core_.settings.reclaim && swap.free_bytes() >= kLeastSwapBytes &&
                        std::ranges::any_of(paused_, [](const auto& each) { return !each.second.swap_left; });
  const auto sums = is_capped() || can_swap ? survey_.latest() : MemorySurvey::Sums{};
  const int64_t promised = can_swap ? sums.promised : 0;
  const int64_t spare = cgroups::read_spare_memory(promised);
  return {is_capped() ? std::min(spare, core_.settings.policy.capacity.memory - sums.used) : spare, promised};
}

// No job is ended on sums that are old, or that were taken over several turns.
void PausedMemory::relieve(scheduler::NodeMemory node, const cgroups::Swap& swap, bool is_certain) {
  std::vector<ContainerPtr> containers;
  std::vector<scheduler::PausedJob> jobs;
  // capacity.memory does not count a NodeManager's containers, so they cannot relieve it.
  const bool machine_is_short = cgroups::read_spare_memory(node.promised) < node.promised;
  for (const auto& [container, pause] : paused_) {
    if (!container->terms.is_scheduled_here && !machine_is_short) continue;
    containers.push_back(container);
    jobs.push_back(describe(container, swap));
  }
  const std::vector<Relief> reliefs = scheduler::relieve(node, jobs);
  if (!is_certain && contains(reliefs, Relief::kEnd)) {
    survey_.make_at_once();
    return relieve(read_node(swap), swap, true);
  }
  for (size_t index = 0; index < jobs.size(); ++index) {
    if (reliefs[index] == Relief::kSwapOut) swap_out(containers[index]);
    if (reliefs[index] == Relief::kEnd && !send_to_disk(containers[index])) {
      end(containers[index],
          text("the node ran short of memory, and it still occupied ", format_size(jobs[index].kept),
               " while paused; `bobbin doctor` says what a pause can free here"));
    }
  }
}

// zram's pool is charged to no one, so each job is taken to have its share. Swap that is added, or freed, is
// worth another try.
scheduler::PausedJob PausedMemory::describe(const ContainerPtr& container, const cgroups::Swap& swap) const {
  const auto swapped = static_cast<int64_t>(core_.jobs.usage_of(*container).swap_bytes);
  const double in_pool = static_cast<double>(swap.zram_pool_bytes) / static_cast<double>(swap.used_bytes + 1);
  const int64_t kept = survey_.resident(*container) + std::llround(static_cast<double>(swapped) * in_pool);
  const auto left = paused_.at(container).swap_left;
  const bool possible = core_.settings.reclaim &&
                        swap.free_bytes() >= (left ? *left + kept : 0) + kLeastSwapBytes &&
                        core_.jobs.cgroups_of(*container).map(cgroups::can_reclaim).value_or(false);
  return {container->record.attempt.number, container->record.pause.by == api::PausedBy::kOperator, kept,
          swapped,
          swapping_.contains(container) ? Swapping::kUnderWay
          : possible                    ? Swapping::kPossible
                                        : Swapping::kExhausted};
}

// One request at a time for a container. One that an earlier pause left running is followed by another.
void PausedMemory::swap_out(const ContainerPtr& container) {
  if (!std::exchange(core_.driver.edit<SchedulingPart>(container).swaps_out, true)) {
    Driver::note(*container, "its memory is wanted, and goes to swap");
    core_.driver.save(container);
  }
  if (!swapping_.insert(container).second) return;
  core_.helper.perform(op::Reclaim{container->id}, [this, container, changes = container->effort.changes](
                                                       const Result<>& done) {
    swapping_.erase(container);
    survey_.outdate();
    // One that did not finish may have left the job free to swap. Another puts that right, paused or not.
    if (!done && !paused_.contains(container) && !container->record.has_no_process())
      core_.helper.perform(op::Reclaim{container->id}, [](const Result<>& /*restored*/) {});
    if (!paused_.contains(container)) return;
    if (changes != container->effort.changes) return watch(container);
    if (!done && ++paused_[container].interruptions <= kMaxInterruptions) return swap_out(container);
    if (!done) log_about(container->id, "reclaim its memory: " + done.error().message);
    paused_[container].swap_left = cgroups::read_swap().free_bytes();
  });
}

// Where that would leave the node short, the job reads back only the pages that it touches.
void PausedMemory::swap_in(const ContainerPtr& container) {
  const auto swapped = static_cast<int64_t>(core_.jobs.usage_of(*container).swap_bytes);
  if (swapped == 0 || container->state() == State::kKilling || cgroups::read_spare_memory(swapped) < swapped)
    return;
  core_.helper.perform(op::SwapIn{container->id}, [container](const Result<>& done) {
    if (!done && !container->record.has_no_process())
      log_about(container->id, "read its memory back: " + done.error().message);
  });
}

// The kernel, where it is quicker than the daemon, kills single processes. A job must not go on without one.
void PausedMemory::end_if_damaged(const ContainerPtr& container) {
  if (container->record.scheduling->was_damaged(core_.jobs.usage_of(*container)))
    end(container, kKilledWhilePaused);
}

// moves/ makes the checkpoint. A job that is still here at the next look could not be saved.
bool PausedMemory::send_to_disk(const ContainerPtr& container) {
  if (!core_.settings.checkpoints || !container->is_movable() || container->record.scheduling->goes_to_disk)
    return false;
  core_.driver.edit<SchedulingPart>(container).goes_to_disk = true;
  Driver::note(*container, "its memory is needed, and goes to disk");
  core_.driver.save(container);
  ending_.push_back(container);
  survey_.outdate();
  return true;
}

// It gets no TERM: thawing it would bring back the very memory that is needed.
void PausedMemory::end(const ContainerPtr& container, std::string_view why) {
  core_.driver.tell(container, event::Kill{milliseconds(0), text("preempted: ", why), kStatusPreempted});
  ending_.push_back(container);
  survey_.outdate();
}

}  // namespace bobbin::daemon
