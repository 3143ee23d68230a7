#include "tests/bench/support/bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <thread>

namespace bobbin::bench {
namespace {

using Clock = std::chrono::steady_clock;

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return std::midpoint(samples[(samples.size() - 1) / 2], samples[samples.size() / 2]);
}

}  // namespace

Result<double> timed(const std::function<Result<>()>& work) {
  const auto start = Clock::now();
  TRY(work());
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

Result<std::vector<double>> race(const std::vector<Contender>& contenders, int rounds,
                                 std::chrono::milliseconds pause) {
  std::vector<std::vector<double>> samples(contenders.size());
  std::vector<size_t> order(contenders.size());
  std::iota(order.begin(), order.end(), 0);
  std::minstd_rand random(std::random_device{}());
  const int warm_up_rounds = 1 + rounds / 20;
  for (int round = -warm_up_rounds; round < rounds; ++round) {
    std::ranges::shuffle(order, random);
    for (const size_t index : order) {
      std::this_thread::sleep_for(pause);
      const double sample = TRY(contenders[index]());
      if (round >= 0) samples[index].push_back(sample);
    }
  }
  std::vector<double> medians(contenders.size());
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}

Result<> wait_until(std::string_view what, const std::function<Result<bool>()>& holds) {
  const auto deadline = Clock::now() + std::chrono::minutes(1);
  while (!TRY(holds())) {
    if (Clock::now() > deadline) return fail("waited a minute for ", what);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return {};
}

void print_title(std::string_view title) { fmt::print("\n{}\n", title); }

void print_figure(std::string_view label, double value, std::string_view unit, std::string_view remark) {
  const std::string line = fmt::format("{:<36}{:>9.2f} {:<5}{}", label, value, unit, remark);
  fmt::print("  {}\n", trim(line));
}

std::string ratio(double ours, double theirs, std::string_view peer, double goal) {
  const double times = ours / theirs;
  std::string words = fmt::format("{:.2f} x {}", times, peer);
  if (goal > 0) words += fmt::format(" (goal {:.2f}: {})", goal, times <= goal ? "met" : "missed");
  return words;
}

}  // namespace bobbin::bench
