// Self-registering benchmarks. Each starts with a fresh daemon, and prints ratios of figures that it took
// itself.
//
//   BENCHMARK(name) { auto ms = TRY(race({ours, floor}, 100)); ... }
#pragma once

#include <chrono>
#include <functional>
#include <string_view>
#include <vector>

#include "common/result.h"

namespace bobbin::bench {

using Body = Result<> (*)();
bool add_benchmark(const char* name, Body body) noexcept;

// Takes one sample, in milliseconds. It times only the work, so that it may prepare and check at leisure.
using Contender = std::function<Result<double>()>;

Result<double> timed(const std::function<Result<>()>& work);

// Each contender's median. Every round samples each once, in a shuffled order, so that all meet the same
// noise. The pause before a sample keeps one contender's deferred work out of the next one's time.
Result<std::vector<double>> race(const std::vector<Contender>& contenders, int rounds,
                                 std::chrono::milliseconds pause);

Result<> wait_until(std::string_view what, const std::function<Result<bool>()>& holds);

void print_title(std::string_view title);
void print_figure(std::string_view label, double value, std::string_view unit, std::string_view remark = "");

// "0.52 x crun", followed by "goal 0.40: missed" if there is a goal.
std::string ratio(double ours, double theirs, std::string_view peer, double goal = 0);

}  // namespace bobbin::bench

#define BENCHMARK(name)                                                                                  \
  static ::bobbin::Result<> bench_##name();                                                              \
  [[maybe_unused]] static const bool added_##name = ::bobbin::bench::add_benchmark(#name, bench_##name); \
  static ::bobbin::Result<> bench_##name()
