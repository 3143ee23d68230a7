// Each operation by its command, with 100 and with 5,000 running containers on the node.
#include <thread>

#include "tests/bench/support/bench.h"
#include "tests/bench/support/floor.h"
#include "tests/bench/support/node.h"

namespace bobbin::bench {
namespace {

constexpr int kRounds = 41;
constexpr const char* kConfig = "/var/opt/bobbin/etc/hadoop/container-executor.cfg";
constexpr const char* kFile = "/tmp/scale-resource";

struct Operation {
  const char* name;
  Words command;
  std::vector<Words> before;
  std::vector<Words> after;
  bool as_owner = false;
};

Words run_as(const Words& options, const Words& command = {"/bin/sleep", "100000"}) {
  Words words = {"run", "--user", kUser};
  words.insert(words.end(), options.begin(), options.end());
  words.emplace_back("--");
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

// Every container asks for room, so that the scheduler knows each, and half could be preempted. "one" holds
// half of the node's memory.
std::vector<Operation> operations() {
  const Words extra = run_as({"-d", "--id", "extra", "--cpus", "1"});
  const Words victim = run_as({"-d", "--id", "extra", "--opportunistic", "--memory", "512M"});
  const Words pause = {"pause", "one"};
  const Words resume = {"resume", "one"};
  const Words kill = {"kill", "extra"};
  const Words remove = {"rm", "-f", "extra"};
  return {{"run", run_as({"--cpus", "1"}, {"/bin/true"})},
          {"run -d", extra, {}, {remove}},
          {"run with a cached file", run_as({"--resource", text("f=", kFile)}, {"/bin/true"})},
          {"run that preempts", run_as({"--memory", "256M"}, {"/bin/true"}), {victim}, {remove}},
          {"kill", kill, {extra}, {remove}},
          {"rm", {"rm", "extra"}, {extra, kill}},
          {"upgrade", {"upgrade", "extra"}, {extra}, {remove}},
          {"localize", {"localize", "extra", text("f=", kFile), "--wait"}, {extra}, {remove}},
          {"pause", pause, {}, {resume}},
          {"resume", resume, {pause}},
          {"update", {"update", "one", "--pids", "100"}},
          {"kill --signal", {"kill", "one", "--signal", "WINCH"}},
          {"exec", {"exec", "extra", "--", "/bin/true"}, {extra}, {remove}},
          {"child start --wait", {"child", "start", "service", "--wait", "--", "/bin/true"}},
          {"status", {"status", "one"}},
          {.name = "status, as its owner", .command = {"status", "one"}, .as_owner = true},
          {"explain", {"explain", "one"}},
          {"logs", {"logs", "one"}},
          {"daemon status", {"daemon", "status"}},
          {"metrics", {"metrics"}}};
}

Contender contender_for(const Operation& operation) {
  Words command = {kBobbin};
  if (operation.as_owner) command = {"/usr/bin/setpriv", "--reuid", kUser, kBobbin};
  command.insert(command.end(), operation.command.begin(), operation.command.end());
  return [operation, command]() -> Result<double> {
    for (const Words& each : operation.before) TRY(cli(each));
    const double ms = TRY(timed([&] { return run(command); }));
    for (const Words& each : operation.after) TRY(cli(each));
    return ms;
  };
}

// The last two are the floor's launch and `ps`.
Result<std::vector<double>> measure(int from, int to) {
  const Daemon daemon = TRY(Daemon::connect());
  for (int number = from; number < to; ++number) {
    TRY(daemon.call("Run", text(R"({"spec":{"id":"crowd-)", number, R"(","user":")", kUser,
                                R"(","execution_type":")", number % 2 == 0 ? "GUARANTEED" : "OPPORTUNISTIC",
                                R"(","limits":{"cpus":1},"command":["/bin/sleep","100000"]}})")));
  }
  const Fd parent = TRY(open_path(TRY(make_cgroup("floor")), kDirectory));
  std::vector<Contender> contenders;
  for (const Operation& each : operations()) contenders.push_back(contender_for(each));
  contenders.emplace_back([&] { return timed([&] { return launch_bare(parent); }); });
  auto ms = TRY(race(contenders, kRounds, std::chrono::milliseconds(10)));
  ms.push_back(TRY(race({contender_for({"ps", {"ps"}})}, 5, std::chrono::milliseconds(10))).front() / to);
  return ms;
}

Result<> compare() {
  TRY(write_file(kFile, "content"));
  TRY(cli(run_as({"-d", "--id", "one", "--opportunistic", "--memory", "512M"})));
  TRY(cli({"run", "-d", "--id", "service", "--user", kUser, "--service"}));
  const auto few = TRY(measure(0, 100));
  const auto many = TRY(measure(100, 5000));
  Words names;
  for (const Operation& each : operations()) names.emplace_back(each.name);
  names.insert(names.end(), {"floor: clone3, a cgroup and an init", "ps, for each container"});
  print_title(text("With 5,000 running containers: medians of ", kRounds));
  for (size_t index = 0; index < names.size(); ++index)
    print_figure(names[index], many[index], "ms", ratio(many[index], few[index], "with 100"));
  const Daemon daemon = TRY(Daemon::connect());
  for (int number = 0; number < 5000; ++number) TRY(daemon.discard(text("crowd-", number)));
  return cli({"rm", "-f", "one", "service"});
}

// Half were preempted by "holder", and half came too late. A job that asks only for memory still fits beside
// it.
Result<std::vector<double>> measure_with_waiting(int count) {
  const Daemon daemon = TRY(Daemon::connect());
  for (int number = 0; number < count; ++number) {
    if (number == count / 2) TRY(cli(run_as({"-d", "--id", "holder", "--cpus", "10000"})));
    TRY(daemon.call(
        "Run",
        text(
            R"({"spec":{"id":"crowd-)", number, R"(","user":")", kUser,
            R"(","execution_type":"OPPORTUNISTIC","limits":{"cpus":1},"command":["/bin/sleep","100000"]}})")));
  }
  std::this_thread::sleep_for(std::chrono::seconds(6));  // until all are overdue
  auto ms = race({contender_for({"", run_as({"--memory", "16M"}, {"/bin/true"})}),
                  contender_for({"", {"daemon", "status"}}), contender_for({"", {"metrics"}})},
                 kRounds, std::chrono::milliseconds(10));
  for (int number = count; number-- > 0;) TRY(daemon.discard(text("crowd-", number)));
  return cli({"rm", "-f", "holder"}).and_then([&] { return ms; });
}

Result<> compare_waiting() {
  const auto few = TRY(measure_with_waiting(100));
  const auto many = TRY(measure_with_waiting(5000));
  print_title(text("With 2,500 paused and 2,500 queued containers: medians of ", kRounds));
  for (size_t index = 0; const char* name : {"run", "daemon status", "metrics"}) {
    print_figure(name, many[index], "ms", ratio(many[index], few[index], "with 100"));
    ++index;
  }
  return {};
}

Result<> on_a_large_node(Result<> (*work)()) {
  const std::string config = TRY(read_file(kConfig));
  TRY(cli({"daemon", "stop"}));
  TRY(write_file(kConfig, config + "\n[bobbin]\ncapacity.cpus=10000\ncapacity.memory=1G\nqueue.max=5000\n"));
  TRY(cli({"daemon", "start"}));
  auto compared = work();
  TRY(write_file(kConfig, config));
  return compared;
}

BENCHMARK(scale) { return on_a_large_node(compare); }
BENCHMARK(waiting) { return on_a_large_node(compare_waiting); }

}  // namespace
}  // namespace bobbin::bench
