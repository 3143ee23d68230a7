// One mixed workload of long opportunistic and short guaranteed jobs, under each preemption policy.
// With CHART=PATH in the environment, it also draws when each job ran.
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <thread>

#include "tests/bench/support/bench.h"
#include "tests/bench/support/node.h"

namespace bobbin::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kLoad = "/var/opt/bobbin/tests/load";
constexpr const char* kConfig = "/var/opt/bobbin/etc/hadoop/container-executor.cfg";
constexpr const char* kLogs = "/var/opt/bobbin/var/lib/bobbin/logs/";
constexpr int kCpus = 2;
constexpr int kLongJobs = 4;
constexpr int kLongJobMs = 3000;
constexpr int kShortJobs = 15;
constexpr int kShortJobMs = 150;
constexpr int kLeastGapMs = 250;
constexpr int kGapSpreadMs = 400;
constexpr int kPreempted = -102;

// One start of a job. A job that is killed is submitted again, and so has several.
struct Attempt {
  std::string id;
  int lane = 0;  // each long job has its own, and the short ones share the last
  double submitted_ms = 0;
  bool ended = false;
  bool killed = false;
  double cpu_seconds = 0;
  std::vector<double> ticks_ms;  // moments at which it was at work, from the start of the trial
};

struct Trial {
  std::string policy;
  std::vector<Attempt> attempts;
  double wasted_seconds = 0;
  double wasted_percent = 0;
  double finish_seconds = 0;
  double median_wait_ms = 0;
  double longest_wait_ms = 0;
};

double milliseconds_of(Clock::time_point time) {
  return std::chrono::duration<double, std::milli>(time.time_since_epoch()).count();
}

// The cgroup's own count, so that it includes the init and whatever a pause costs the job.
Result<double> cpu_seconds_of(const std::string& id) {
  constexpr std::string_view kKey = R"("cpu_seconds":)";
  TRY(run({"/bin/sh", "-c", text("/var/opt/bobbin/bin/bobbin status --json ", id, " >/var/opt/status")}));
  const std::string status = TRY(read_file("/var/opt/status"));
  const size_t at = status.find(kKey);
  if (at == std::string::npos) return fail("the status of ", id, " has no CPU time");
  return std::strtod(status.c_str() + at + kKey.size(), nullptr);
}

class Workload {
 public:
  explicit Workload(const Daemon& daemon) : daemon_(daemon) {}

  // The short jobs arrive at the same moments in every trial.
  Result<std::vector<Attempt>> run(int long_jobs) {
    for (int lane = 0; lane < long_jobs; ++lane) TRY(submit(lane));
    std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    Clock::time_point arrival = start_;
    for (int job = 0; job < kShortJobs; ++job) {
      arrival += std::chrono::milliseconds(kLeastGapMs + random() % kGapSpreadMs);
      std::this_thread::sleep_until(arrival);
      TRY(submit(kLongJobs));
      std::this_thread::sleep_for(std::chrono::milliseconds(kShortJobMs / 3));  // Leaves its start alone.
      TRY(follow_up("Status"));
    }
    while (!std::ranges::all_of(attempts_, &Attempt::ended)) TRY(follow_up("Wait"));
    for (Attempt& attempt : attempts_) TRY(collect(attempt));
    return attempts_;
  }

 private:
  Result<> submit(int lane) {
    const bool is_long = lane < kLongJobs;
    const std::string id = text("job", attempts_.size());
    attempts_.push_back({id, lane, milliseconds_of(Clock::now()) - milliseconds_of(start_)});
    TRY(daemon_.call("Run",
                     fmt::format(R"({{"spec":{{"id":"{}","user":"{}","command":["{}","work","{}"],)"
                                 R"("execution_type":"{}","limits":{{"cpus":1,"memory_bytes":{}}}}}}})",
                                 id, kUser, kLoad, is_long ? kLongJobMs : kShortJobMs,
                                 is_long ? "OPPORTUNISTIC" : "GUARANTEED", 64 << 20)));
    return {};
  }

  Result<> follow_up(std::string_view method) {
    std::vector<int> killed_lanes;
    for (Attempt& attempt : attempts_) {
      if (attempt.ended) continue;
      const Container container = TRY(daemon_.call_on(method, attempt.id));
      attempt.ended = container.state == "COMPLETE";
      attempt.killed = container.exit_status == kPreempted && attempt.lane < kLongJobs;
      if (attempt.killed) killed_lanes.push_back(attempt.lane);
      if (attempt.ended && !attempt.killed && container.exit_status != 0)
        return fail(attempt.id, " ended with status ", container.exit_status);
    }
    for (const int lane : killed_lanes) TRY(submit(lane));
    return {};
  }

  Result<> collect(Attempt& attempt) const {
    attempt.cpu_seconds = TRY(cpu_seconds_of(attempt.id));
    for (const auto& line : split(TRY(read_file(text(kLogs, attempt.id, "/stdout"))), '\n'))
      attempt.ticks_ms.push_back(std::strtod(line.c_str(), nullptr) - milliseconds_of(start_));
    TRY(daemon_.call_on("Remove", attempt.id));
    return {};
  }

  const Daemon& daemon_;
  Clock::time_point start_ = Clock::now();
  std::vector<Attempt> attempts_;
};

Trial summarize(std::string policy, std::vector<Attempt> attempts) {
  Trial trial{std::move(policy), std::move(attempts)};
  double useful_seconds = 0;
  std::vector<double> waits;
  for (const Attempt& attempt : trial.attempts) {
    const bool is_long = attempt.lane < kLongJobs;
    const double useful = attempt.killed ? 0 : (is_long ? kLongJobMs : kShortJobMs) / 1000.0;
    useful_seconds += useful;
    trial.wasted_seconds += attempt.cpu_seconds - useful;
    if (!attempt.killed)
      trial.finish_seconds = std::max(trial.finish_seconds, attempt.ticks_ms.back() / 1000);
    if (!is_long) waits.push_back(attempt.ticks_ms.front() - attempt.submitted_ms);
  }
  std::ranges::sort(waits);
  trial.wasted_percent = 100 * trial.wasted_seconds / useful_seconds;
  trial.median_wait_ms = waits[waits.size() / 2];
  trial.longest_wait_ms = waits.back();
  return trial;
}

Result<> restart_with(const std::string& config) {
  TRY(cli({"daemon", "stop"}));
  TRY(write_file(kConfig, config));
  return cli({"daemon", "start"});
}

Result<Trial> try_policy(const std::string& policy, int long_jobs) {
  constexpr std::string_view kSection = "[bobbin]\n";
  const std::string original = TRY(read_file(kConfig));
  std::string config = original;
  TRY(restart_with(config.insert(config.find(kSection) + kSection.size(),
                                 text("capacity.cpus=", kCpus, "\npreemption.policy=", policy, "\n"))));
  const Daemon daemon = TRY(Daemon::connect());
  auto attempts = TRY(Workload(daemon).run(long_jobs));
  TRY(restart_with(original));
  return summarize(policy, std::move(attempts));
}

// A panel for each trial, with a row for each lane.
class Chart {
 public:
  explicit Chart(const std::vector<Trial>& trials) {
    for (const Trial& trial : trials)
      seconds_ = std::max(seconds_, static_cast<int>(trial.finish_seconds) + 1);
    for (const Trial& trial : trials) draw_panel(trial);
    draw_axis();
    draw_legend();
  }

  [[nodiscard]] std::string svg() const {
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} {}" font-family="sans-serif" )"
        R"(font-size="12" fill="#222">{}<title>When each job ran, under each policy</title>{})"
        R"(<rect width="100%" height="100%" fill="#fff"/>{}{}</svg>{})",
        kWidth, y_ + kRow, '\n', '\n', '\n', body_, '\n');
  }

 private:
  static constexpr int kWidth = 800;
  static constexpr int kLeft = 110;
  static constexpr int kRight = 20;
  static constexpr int kRow = 20;
  static constexpr double kVisibleGapMs = 100;
  static constexpr const char* kKept = "#2b7bba";
  static constexpr const char* kLost = "#d7472f";
  static constexpr const char* kGuaranteed = "#333";
  static constexpr const char* kPaused = "#cfdfec";

  [[nodiscard]] double x_of(double ms) const {
    return kLeft + ms / 1000 / seconds_ * (kWidth - kLeft - kRight);
  }

  void label(double x, int y, std::string_view words, std::string_view style = "") {
    body_ += fmt::format("<text x=\"{:.0f}\" y=\"{}\"{}>{}</text>\n", x, y + 12, style, words);
  }

  void bar(double left, double right, int y, const char* colour) {
    body_ += fmt::format("<rect x=\"{:.1f}\" y=\"{}\" width=\"{:.1f}\" height=\"14\" fill=\"{}\"/>\n", left,
                         y, right - left, colour);
  }

  void draw_attempt(const Attempt& attempt) {
    const std::vector<double>& ticks = attempt.ticks_ms;
    const int y = y_ + attempt.lane * kRow;
    const char* colour = attempt.killed ? kLost : attempt.lane < kLongJobs ? kKept : kGuaranteed;
    for (size_t first = 0, next = 1; next <= ticks.size(); ++next) {
      if (next < ticks.size() && ticks[next] - ticks[next - 1] < kVisibleGapMs) continue;
      bar(x_of(ticks[first]), x_of(ticks[next - 1]), y, colour);
      if (next < ticks.size()) bar(x_of(ticks[next - 1]), x_of(ticks[next]), y, kPaused);
      first = next;
    }
  }

  void draw_panel(const Trial& trial) {
    label(10, y_, trial.policy, R"( font-weight="bold" font-size="14")");
    label(kLeft, y_,
          fmt::format(
              "{:.2f} CPU-seconds wasted ({:.1f}%), all done in {:.1f} s, guaranteed jobs wait {:.1f} ms",
              trial.wasted_seconds, trial.wasted_percent, trial.finish_seconds, trial.median_wait_ms));
    y_ += kRow + 4;
    for (int lane = 0; lane <= kLongJobs; ++lane)
      label(10, y_ + lane * kRow, lane < kLongJobs ? text("long job ", lane + 1) : "guaranteed");
    for (const Attempt& attempt : trial.attempts) draw_attempt(attempt);
    y_ += (kLongJobs + 2) * kRow;
  }

  void draw_axis() {
    y_ -= kRow;
    body_ += fmt::format("<path d=\"M{} {}H{}\" stroke=\"#888\"/>\n", kLeft, y_, kWidth - kRight);
    for (int second = 0; second <= seconds_; second += 1 + seconds_ / 16)
      label(x_of(second * 1000), y_ + 2, text(second, " s"), R"( text-anchor="middle")");
    y_ += kRow + 10;
  }

  void draw_legend() {
    double x = kLeft;
    for (const auto& [colour, meaning] : {std::pair{kKept, "work that was kept"},
                                          {kLost, "work that was lost"},
                                          {kPaused, "not running"},
                                          {kGuaranteed, "guaranteed job"}}) {
      bar(x, x + 14, y_, colour);
      label(x + 20, y_, meaning);
      x += 160;
    }
  }

  int seconds_ = 1;
  int y_ = 10;
  std::string body_;
};

// The chart goes to whoever owns its directory, and not to root.
Result<> save_chart(const std::vector<Trial>& trials) {
  const char* path = std::getenv("CHART");
  if (path == nullptr || *path == '\0') return {};
  TRY(write_file(path, Chart(trials).svg()));
  struct stat directory {};
  TRY(check(stat(std::filesystem::absolute(path).parent_path().c_str(), &directory), "look beside ", path));
  TRY(check(chown(path, directory.st_uid, directory.st_gid), "give away ", path));
  return {};
}

void print_trial(const Trial& trial, const Trial& empty) {
  const auto goal = [&](bool met, std::string_view words) {
    return trial.policy == "pause" ? text(" (goal ", words, ": ", met ? "met" : "missed", ")") : "";
  };
  const double added = trial.median_wait_ms - empty.median_wait_ms;
  print_figure(
      trial.policy + ": CPU time wasted", trial.wasted_seconds, "s",
      fmt::format("{:.1f}% of the work{}", trial.wasted_percent, goal(trial.wasted_percent < 2, "2%")));
  print_figure(trial.policy + ": time to finish everything", trial.finish_seconds, "s");
  print_figure(trial.policy + ": guaranteed jobs' wait", trial.median_wait_ms, "ms",
               fmt::format("{:+.2f} ms{}; longest {:.2f} ms", added, goal(added < 10, "10 ms"),
                           trial.longest_wait_ms));
}

BENCHMARK(preemption) {
  const Trial empty = TRY(try_policy("pause", 0));
  const Trial paused = TRY(try_policy("pause", kLongJobs));
  const Trial killed = TRY(try_policy("kill", kLongJobs));
  print_title(text(kLongJobs, " opportunistic jobs of ", kLongJobMs, " ms and ", kShortJobs,
                   " guaranteed of ", kShortJobMs, " ms, on ", kCpus,
                   " CPUs; a wait is the median from submission to main()"));
  print_trial(paused, empty);
  print_trial(killed, empty);
  print_figure("empty node: guaranteed jobs' wait", empty.median_wait_ms, "ms",
               fmt::format("longest {:.2f} ms", empty.longest_wait_ms));
  return save_chart({paused, killed});
}

}  // namespace
}  // namespace bobbin::bench
