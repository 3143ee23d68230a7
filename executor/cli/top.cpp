// bobbin top
#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <map>

#include "cgroups/usage.h"
#include "common/clock.h"
#include "executor/api/diagnostics.h"
#include "executor/cli/commands.h"
#include "executor/cli/terminal.h"
#include "executor/client/client.h"
#include "executor/json/units.h"
#include "executor/output/output.h"

namespace bobbin::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr uint32_t kLeastIntervalMs = 100;
constexpr uint32_t kFirstFrameMs = 250;

enum class Order : uint8_t { kCpu, kMemory };
constexpr auto names_of(Order /*tag*/) { return std::array{"cpu", "memory"}; }

struct Row : api::Load {
  double cpu_percent = 0;
  BOBBIN_FIELDS(id, user, state, execution_type, cpu_percent, limits, usage, pressure, application,
                created_ms)
};

struct Frame {
  std::string time;
  api::Resources capacity;
  api::Resources allocated;
  Pressure pressure;
  uint64_t complete = 0;
  std::vector<Row> containers;
  BOBBIN_FIELDS(time, capacity, allocated, pressure, complete, containers)

  void sort(Order order) {
    auto rank = [&](const Row& row) {
      return std::pair(order == Order::kCpu ? row.cpu_percent : 0, row.usage.memory_bytes);
    };
    std::ranges::stable_sort(containers, std::greater(), rank);
  }
};

// A container's use of the CPU is the growth of its CPU time since the last frame.
class Sampler {
 public:
  Result<Frame> next() {
    const auto node = TRY(daemon_.call<api::DaemonReply>("GetDaemon", api::Nothing{}));
    auto sample = TRY(daemon_.call<api::Sample>(api::diagnostics_method("Sample"), api::Nothing{}));
    const auto now = Clock::now();
    const double elapsed = std::chrono::duration<double>(now - std::exchange(sampled_at_, now)).count();
    auto before = std::exchange(cpu_seconds_, {});
    Frame frame{format_time(now_ms()), node.capacity, node.allocated, cgroups::read_node_pressure(),
                sample.complete};
    for (api::Load& each : sample.containers) {
      const double used = (cpu_seconds_[each.id] = each.usage.cpu_seconds) - before[each.id];
      frame.containers.push_back({std::move(each), std::round(std::max(used, 0.0) / elapsed * 1000) / 10});
    }
    return frame;
  }

 private:
  client::Client daemon_;
  Clock::time_point sampled_at_;
  std::map<std::string, double> cpu_seconds_;
};

std::string percent(double value) { return format_decimal(std::round(value * 10) / 10); }

std::string count_states(const Frame& frame) {
  std::map<State, uint64_t> counts;
  for (const Row& each : frame.containers) ++counts[each.state];
  if (frame.complete > 0) counts[State::kComplete] = frame.complete;
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [state, count] : counts) parts.push_back(text(count, " ", name_of(state)));
  return parts.empty() ? "no containers" : join(parts, ", ");
}

std::vector<std::string> cells_of(const Row& row) {
  const auto limit = row.limits.memory_bytes;
  return {row.id,
          row.user,
          std::string(name_of(row.state)),
          percent(row.cpu_percent),
          format_size(row.usage.memory_bytes),
          limit ? format_size(*limit) : "-",
          format_size(row.usage.swap_bytes),
          text(row.usage.processes),
          text(percent(row.pressure.cpu), "/", percent(row.pressure.memory), "/", percent(row.pressure.io))};
}

// Cut to the screen, if there is one.
std::string show(const Frame& frame, std::optional<winsize> screen) {
  constexpr size_t kHeading = 4;
  std::vector<std::string> lines = {
      text(frame.time, "  ", count_states(frame)),
      text("allocated: ", format_size(frame.allocated.memory_bytes), " of ",
           format_size(frame.capacity.memory_bytes), ", ", format_decimal(frame.allocated.cpus), " of ",
           format_decimal(frame.capacity.cpus), " CPUs"),
      text("pressure: cpu ", percent(frame.pressure.cpu), "%, memory ", percent(frame.pressure.memory),
           "%, io ", percent(frame.pressure.io), "%"),
      ""};
  std::vector<std::vector<std::string>> rows = {
      {"ID", "USER", "STATE", "CPU%", "MEMORY", "LIMIT", "SWAP", "PROCS", "WAIT% CPU/MEM/IO"}};
  const bool with_yarn =
      std::ranges::any_of(frame.containers, [](const Row& each) { return !each.application.empty(); });
  if (with_yarn) rows[0].insert(rows[0].end(), {"AGE", "ALLOCATION", "APPLICATION"});
  for (const Row& each : frame.containers) {
    if (screen && kHeading + rows.size() + 1 >= screen->ws_row) break;
    auto& row = rows.emplace_back(cells_of(each));
    if (with_yarn) {
      row.insert(row.end(), {show_age(each.created_ms), show_allocation(each.limits),
                             each.application.empty() ? "-" : each.application});
    }
  }
  for (std::string& line : split(table(rows), '\n')) lines.push_back(std::move(line));
  std::string page;
  for (size_t index = 0; index < lines.size(); ++index) {
    const std::string line = lines[index].substr(0, screen ? screen->ws_col - 1 : std::string::npos);
    page += text(index == kHeading ? styled(line, "7") : line, screen ? "\033[K\n" : "\n");
  }
  return page;
}

// Gives the terminal back what it showed before.
struct SecondScreen {
  SecondScreen() { (void)print("\033[?1049h\033[?25l"); }
  SecondScreen(const SecondScreen&) = delete;
  SecondScreen& operator=(const SecondScreen&) = delete;
  ~SecondScreen() { (void)print("\033[?25h\033[?1049l"); }
};

// The next key: 'q' for a signal to end, ' ' for a new size, and nothing if the time has passed.
Result<std::optional<char>> await_key(const Fd& signals, uint32_t ms) {
  std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN, 0}, {signals.get(), POLLIN, 0}}};
  if (poll(watched.data(), watched.size(), static_cast<int>(std::min<uint32_t>(ms, INT32_MAX))) <= 0)
    return std::nullopt;
  if (watched[1].revents != 0) return TRY(next_signal(signals)) == SIGWINCH ? ' ' : 'q';
  char key = 'q';
  return read(STDIN_FILENO, &key, 1) == 1 ? key : 'q';
}

Result<> watch(Sampler& sampler, Order order, uint32_t interval_ms) {
  const Fd signals = TRY(catch_signals(std::array{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH}));
  const RawInput keys(RawInput::Mode::kKeys);
  const SecondScreen screen;
  Frame frame;
  for (uint32_t wait_ms = std::min(interval_ms, kFirstFrameMs);; wait_ms = interval_ms) {
    const auto key = TRY(await_key(signals, wait_ms));
    if (key == 'q') return {};
    if (key == 'c') order = Order::kCpu;
    if (key == 'm') order = Order::kMemory;
    if (!key || frame.time.empty()) frame = TRY(sampler.next());
    frame.sort(order);
    TRY(print(text("\033[H", show(frame, terminal_size()), "\033[J")));
  }
}

}  // namespace

Result<int> top(const Options& options) {
  const uint32_t interval_ms = TRY(context(parse_duration_ms(options.interval.value_or("1s")), "--interval"));
  if (interval_ms < kLeastIntervalMs) return fail("--interval: the least is ", kLeastIntervalMs, "ms");
  const auto order = enum_named<Order>(options.sort.value_or("cpu"));
  if (!order) return fail("--sort: ", quote(options.sort.value_or("")), " is neither cpu nor memory");
  const auto count = parse_number<uint32_t>(options.count.value_or("1"));
  if (!count) return fail("--count: ", quote(options.count.value_or("")), " is not a whole number");
  Sampler sampler;
  TRY(sampler.next());
  if (has_terminal() && !options.json && !options.count)
    return watch(sampler, *order, interval_ms).map([] { return 0; });
  for (uint64_t done = 0; *count == 0 || done < *count; ++done) {
    poll(nullptr, 0, static_cast<int>(std::min<uint32_t>(interval_ms, INT32_MAX)));
    Frame frame = TRY(sampler.next());
    frame.sort(*order);
    TRY(print(options.json ? json::print(json::from(frame)) + "\n"
                           : text(done > 0 ? "\n" : "", show(frame, {}))));
  }
  return 0;
}

}  // namespace bobbin::cli
