#include "executor/daemon/monitoring/metrics.h"

#include <cmath>

#include "cgroups/usage.h"
#include "common/clock.h"
#include "common/paths.h"

namespace bobbin::daemon {
namespace {

constexpr std::array kOutcomes = {"succeeded", "failed", "killed", "out_of_memory",
                                  "preempted", "moved",  "lost"};

constexpr std::array kPreemptionOutcomes = {"resumed", "killed_after_pause", "stopped_while_paused",
                                            "killed"};

std::string label(std::string_view name, std::string_view value) { return text(name, "=\"", value, "\""); }
std::string thousandths(int64_t count) {
  return text(count / 1000, ".", text(1000 + count % 1000).substr(1));
}

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return text("# HELP bobbin_", name, " ", help, "\n# TYPE bobbin_", name, " ", type, "\n");
}

std::string gauge(std::string_view name, std::string_view help, const auto& value) {
  return text(heading(name, "gauge", help), "bobbin_", name, " ", value, "\n");
}

std::string counter(std::string_view name, std::string_view help, const std::string& value) {
  return text(heading(name, "counter", help), "bobbin_", name, " ", value, "\n");
}

std::string family(std::string_view name, std::string_view type, std::string_view help,
                   const std::map<std::string, uint64_t>& counts) {
  std::string lines = heading(name, type, help);
  for (const auto& [labels, count] : counts) lines += text("bobbin_", name, "{", labels, "} ", count, "\n");
  return lines;
}

const char* outcome_of(const Container& container) {
  const Record& record = container.record;
  if (record.exit.status == kStatusPreempted) return "preempted";
  if (!record.moves->left_by.empty()) return "moved";
  if (record.stop.ordered_ms != 0 || container.told_to_end) return "killed";
  if (record.exit.status == 0) return "succeeded";
  if (record.exit.status == kStatusKilled && record.exit.usage.oom_kills > 0) return "out_of_memory";
  return record.exit.status == kStatusLost ? "lost" : "failed";
}

std::string print_containers(const Census& census) {
  std::map<std::string, uint64_t> counts;
  for (size_t index = 0; index < names_of(State{}).size(); ++index) {
    const auto state = static_cast<State>(index);
    for (const ExecutionType type : {ExecutionType::kGuaranteed, ExecutionType::kOpportunistic})
      counts[text(label("state", name_of(state)), ",", label("execution_type", name_of(type)))] =
          census.in(state, type);
  }
  return family("containers", "gauge", "Containers on the node.", counts);
}

}  // namespace

// Every series is there from the start, so that a rate sees its first step.
Metrics::Metrics(Core core, const Scheduler& scheduler, const Cache& cache)
    : core_(core), scheduler_(scheduler), cache_(cache), started_ms_(now_ms()) {
  for (const char* state : names_of(State{})) transitions_[label("state", state)];
  for (const char* outcome : kOutcomes) endings_[label("outcome", outcome)];
  for (const char* action : names_of(scheduler::Preemption{})) preemptions_[label("action", action)];
  for (const char* outcome : kPreemptionOutcomes) preemption_outcomes_[label("outcome", outcome)];
  for (const auto& [id, container] : core_.registry.all()) {
    if (container->state() == State::kPaused) follow_preemption(*container);
  }
}

void Metrics::count(const Container& container) {
  const Record& record = container.record;
  const State state = record.state;
  const auto& timeline = record.timeline;
  const State before = timeline.size() > 1 ? timeline[timeline.size() - 2].state : state;
  ++transitions_[label("state", name_of(state))];
  if (state == State::kComplete) ++endings_[label("outcome", outcome_of(container))];
  if (state == State::kPausing && before != State::kRelocating &&
      record.pause.by.value_or(api::PausedBy::kOperator) != api::PausedBy::kOperator)
    ++preemptions_[label("action", "pause")];
  if (state == State::kComplete && record.exit.status == kStatusPreempted)
    ++preemptions_[label("action", "kill")];
  follow_preemption(container);
  if (state == State::kRunning && before == State::kStarting && !record.moves->transit)
    waits_.add(record.attempt.started_ms - record.created_ms);
  if (state == State::kPaused && before == State::kPausing)
    freezes_.add(record.pause.frozen_ms - timeline[timeline.size() - 2].time_ms);
}

// A kill would have cost the CPU time used since the job's start, or since the last preemption.
void Metrics::follow_preemption(const Container& container) {
  const Record& record = container.record;
  if (record.state == State::kPaused && record.pause.by != api::PausedBy::kOperator)
    set_paused(victims_[container.id], true);
  if (record.state != State::kResuming && record.state != State::kComplete) return;
  const auto found = victims_.find(container.id);
  const bool was_paused = found != victims_.end() && found->second.is_paused;
  if (was_paused) set_paused(found->second, false);
  if (container.is_complete()) {
    victims_.erase(container.id);
    if (record.exit.status == kStatusPreempted || was_paused) {
      ++preemption_outcomes_[label("outcome", !was_paused ? "killed"
                                              : record.exit.status == kStatusPreempted
                                                  ? "killed_after_pause"
                                                  : "stopped_while_paused")];
    }
  } else if (was_paused) {
    ++preemption_outcomes_[label("outcome", "resumed")];
    const Usage usage = core_.jobs.usage_of(container);
    const int64_t used_ms = std::llround(usage.cpu_seconds * 1000);
    saved_cpu_ms_ += std::max<int64_t>(0, used_ms - std::exchange(found->second.saved_cpu_ms, used_ms));
  }
}

int64_t Metrics::paused_ms() const {
  return paused_ms_ + paused_victims_ * std::max<int64_t>(0, now_ms() - paused_counted_ms_);
}

void Metrics::set_paused(Victim& victim, bool is_paused) {
  if (std::exchange(victim.is_paused, is_paused) == is_paused) return;
  paused_ms_ = paused_ms();
  paused_counted_ms_ = now_ms();
  paused_victims_ += is_paused ? 1 : -1;
}

std::string Metrics::print_preemptions() const {
  return text(
      family("preemptions_total", "counter", "Pauses and kills that made room.", preemptions_),
      family("preemption_outcomes_total", "counter", "How preemptions have ended.", preemption_outcomes_),
      counter("preemption_paused_seconds_total", "Time that preempted jobs have been paused.",
              thousandths(paused_ms())),
      counter("preemption_saved_cpu_seconds_total",
              "CPU time that jobs had used when they were paused, and went on from.",
              thousandths(saved_cpu_ms_)));
}

void Metrics::Histogram::add(int64_t ms) {
  ms = std::max<int64_t>(ms, 0);  // the clock may have been set back
  for (size_t index = 0; index < kBoundsMs.size(); ++index) at_most[index] += ms <= kBoundsMs[index] ? 1 : 0;
  ++count;
  sum_ms += ms;
}

std::string Metrics::Histogram::print(std::string_view name, std::string_view help) const {
  std::string lines = heading(name, "histogram", help);
  for (size_t index = 0; index < kBoundsMs.size(); ++index)
    lines += text("bobbin_", name, "_bucket{", label("le", thousandths(kBoundsMs[index])), "} ",
                  at_most[index], "\n");
  return text(lines, "bobbin_", name, "_bucket{le=\"+Inf\"} ", count, "\nbobbin_", name, "_sum ",
              thousandths(sum_ms), "\nbobbin_", name, "_count ", count, "\n");
}

std::string Metrics::print_node() const {
  const scheduler::Resources capacity = core_.settings.policy.capacity;
  const scheduler::Resources allocated = scheduler_.allocated();
  return text(
      family("build_info", "gauge", "The daemon's version.", {{label("version", paths::kVersion), 1}}),
      gauge("start_time_seconds", "When the daemon started.", thousandths(started_ms_)),
      gauge("capacity_memory_bytes", "Memory that the scheduler may give out.", capacity.memory),
      gauge("capacity_cpus", "CPUs that the scheduler may give out.", thousandths(capacity.millicpus)),
      gauge("allocated_memory_bytes", "Memory that it, or a NodeManager, has given out.", allocated.memory),
      gauge("allocated_cpus", "CPUs that it, or a NodeManager, has given out.",
            thousandths(allocated.millicpus)),
      gauge("cache_bytes", "The size of the cache of resources.", cache_.bytes()),
      gauge("cache_limit_bytes", "cache.size.", core_.settings.cache_size));
}

std::string Metrics::print() const {
  return text(print_node(), print_containers(core_.registry.census()),
              family("transitions_total", "counter", "Times that a container entered a state.", transitions_),
              family("endings_total", "counter", "Containers that ended.", endings_), print_preemptions(),
              waits_.print("start_delay_seconds", "From a container's acceptance until its job runs."),
              freezes_.print("pause_duration_seconds", "From PAUSING until the kernel has frozen the job."));
}

}  // namespace bobbin::daemon
