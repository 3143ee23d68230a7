// The node's figures, in Prometheus's text format. None names a user or a container, so anyone may read them.
#pragma once

#include <map>

#include "executor/daemon/resources/cache.h"
#include "executor/daemon/scheduling/scheduler.h"

namespace bobbin::daemon {

class Metrics {
 public:
  Metrics(Core core, const Scheduler& scheduler, const Cache& cache);
  // For each state that a container enters.
  void count(const Container& container);
  std::string print() const;

 private:
  static constexpr std::array kBoundsMs = {5, 10, 25, 50, 100, 250, 1000, 5000, 30'000, 300'000};

  struct Histogram {
    std::array<uint64_t, kBoundsMs.size()> at_most{};
    uint64_t count = 0;
    int64_t sum_ms = 0;

    void add(int64_t ms);
    std::string print(std::string_view name, std::string_view help) const;
  };
  struct Victim {
    bool is_paused = false;
    int64_t saved_cpu_ms = 0;
  };
  // By the text between the braces.
  using Counts = std::map<std::string, uint64_t>;

  void follow_preemption(const Container& container);
  int64_t paused_ms() const;
  void set_paused(Victim& victim, bool is_paused);
  std::string print_preemptions() const;
  std::string print_node() const;

  Core core_;
  const Scheduler& scheduler_;
  const Cache& cache_;
  int64_t started_ms_;
  Counts transitions_;
  Counts endings_;
  Counts preemptions_;
  Counts preemption_outcomes_;
  std::map<ContainerId, Victim> victims_;
  int64_t paused_victims_ = 0;
  int64_t paused_ms_ = 0;  // until paused_counted_ms_
  int64_t paused_counted_ms_ = 0;
  int64_t saved_cpu_ms_ = 0;
  Histogram waits_;
  Histogram freezes_;
};

}  // namespace bobbin::daemon
