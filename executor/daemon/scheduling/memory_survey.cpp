#include "executor/daemon/scheduling/memory_survey.h"

#include "cgroups/usage.h"

namespace bobbin::daemon {
namespace {

constexpr size_t kReadPerTurn = 8;
constexpr int kRestPerWork = 19;

int64_t request_of(const Container& container) {
  return static_cast<int64_t>(std::min<uint64_t>(container.spec.limits.memory_bytes.value_or(0), 1ULL << 46));
}

}  // namespace

MemorySurvey::Sums MemorySurvey::latest() {
  if (unread_.empty() && Clock::now() >= due_) {
    begin();
    read_at_most(kReadPerTurn);
  }
  return whole_;
}

void MemorySurvey::make_at_once() {
  begin();
  read_at_most(SIZE_MAX);
}

void MemorySurvey::stop() {
  next_turn_ = {};
  unread_.clear();
  whole_ = {};
}

void MemorySurvey::begin() {
  next_turn_ = {};
  unread_.clear();
  for (const auto& [id, container] : core_.registry.all()) {
    if (!container->record.has_no_process()) unread_.push_back(container);
  }
  so_far_ = {};
  spent_ = {};
}

void MemorySurvey::read_at_most(size_t count) {
  const auto began = Clock::now();
  for (; count > 0 && !unread_.empty(); --count, unread_.pop_back()) {
    const Container& container = *unread_.back();
    if (container.record.has_no_process()) continue;
    const int64_t used = resident(container);
    if (container.terms.is_scheduled_here) so_far_.used += used;
    if (!container.record.pause.by) so_far_.promised += std::max<int64_t>(0, request_of(container) - used);
  }
  spent_ += Clock::now() - began;
  if (unread_.empty()) {
    whole_ = so_far_;
    due_ = Clock::now() + kRestPerWork * spent_;
  } else {
    next_turn_ = Timer(core_.loop, Duration::zero(), [this] { read_at_most(kReadPerTurn); });
  }
}

int64_t MemorySurvey::resident(const Container& container) const {
  return static_cast<int64_t>(
      core_.jobs.cgroups_of(container).map(cgroups::read_memory_without_cache).value_or(0));
}

}  // namespace bobbin::daemon
