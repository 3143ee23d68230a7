// Launch to exit of /bin/true, in PID, mount, IPC and UTS namespaces and a new cgroup.
#include <unistd.h>

#include "tests/bench/support/bench.h"
#include "tests/bench/support/crun.h"
#include "tests/bench/support/floor.h"
#include "tests/bench/support/node.h"

namespace bobbin::bench {
namespace {

constexpr int kRounds = 300;
constexpr int kLaunchesAtOnce = 384;
constexpr const char* kTrue = "/bin/true";

Result<> launch_by_command() { return cli({"run", "--user", kUser, "--", kTrue}); }

Result<> launch_by_socket(const Daemon& daemon) {
  static int launches = 0;
  const Container container = TRY(
      daemon.call("Run", text(R"({"wait":true,"spec":{"auto_remove":true,"id":"launch-)", getpid(), "-",
                              ++launches, R"(","user":")", kUser, R"(","command":[")", kTrue, R"("]}})")));
  if (container.state == "COMPLETE" && container.exit_status == 0) return {};
  return fail("the job is ", container.state, " with status ", container.exit_status);
}

BENCHMARK(launch) {
  const Daemon daemon = TRY(Daemon::connect());
  const Crun crun = TRY(Crun::prepare({kTrue}));
  const Fd parent = TRY(open_path(TRY(make_cgroup("floor")), kDirectory));
  const Contender by_command = [] { return timed(launch_by_command); };
  const Contender by_socket = [&] { return timed([&] { return launch_by_socket(daemon); }); };
  const Contender by_crun = [&] { return crun.time_run(); };
  const Contender bare = [&] { return timed([&] { return launch_bare(parent); }); };
  const Contender bare_with_client = [&] {
    return timed([&] { return run({kJob, "exit", "0"}).and_then([&] { return launch_bare(parent); }); });
  };
  const auto ms = TRY(
      race({by_command, by_socket, by_crun, bare, bare_with_client}, kRounds, std::chrono::milliseconds(3)));

  print_title(text("Launch to exit of /bin/true: medians of ", kRounds));
  print_figure("bobbin run", ms[0], "ms", ratio(ms[0], ms[2], "crun", 0.6));
  print_figure("Run over an open socket", ms[1], "ms", ratio(ms[1], ms[3], "floor", 2));
  print_figure("crun run", ms[2], "ms", ratio(ms[2], ms[3], "floor"));
  print_figure("floor: clone3, a cgroup and an init", ms[3], "ms");
  print_figure("the floor, and a client that does nothing", ms[4], "ms", ratio(ms[4], ms[2], "crun"));
  return {};
}

// Each client is a process of its own, which does its share of the launches one after another.
Result<double> time_clients(int clients, const std::function<Result<>(int share)>& work) {
  return timed([&]() -> Result<> {
    std::vector<pid_t> pids;
    for (int client = 0; client < clients; ++client) {
      const pid_t pid = fork();
      TRY(check(pid, "fork"));
      if (pid == 0) _exit(work(kLaunchesAtOnce / clients) ? 0 : 1);
      pids.push_back(pid);
    }
    for (const pid_t pid : pids) TRY(wait_for_success(pid, "a client"));
    return {};
  });
}

Result<> repeat(int times, const std::function<Result<>()>& work) {
  for (int done = 0; done < times; ++done) TRY(work());
  return {};
}

BENCHMARK(clients) {
  const Crun crun = TRY(Crun::prepare({kTrue}, Crun::Dev::kOwn));
  const Fd parent = TRY(open_path(TRY(make_cgroup("floor")), kDirectory));
  print_title(text("Launches of /bin/true a second: medians of 3 times ", kLaunchesAtOnce));
  for (const int clients : {1, 8, 64}) {
    auto each = [&](const std::function<Result<>()>& launch) -> Contender {
      return [=] { return time_clients(clients, [&](int share) { return repeat(share, launch); }); };
    };
    const Contender by_socket = [&] {
      return time_clients(clients, [](int share) -> Result<> {
        const Daemon daemon = TRY(Daemon::connect());
        return repeat(share, [&] { return launch_by_socket(daemon); });
      });
    };
    const auto ms = TRY(race(
        {each(launch_by_command), by_socket, each([&] { return crun.time_run().map([](double /*ms*/) {}); }),
         each([&] { return launch_bare(parent); })},
        3, std::chrono::milliseconds(300)));
    auto rate = [&](size_t index) { return kLaunchesAtOnce * 1000 / ms[index]; };
    print_figure(text(clients, " at once: bobbin run"), rate(0), "/s", ratio(rate(0), rate(2), "crun"));
    print_figure("  over open sockets", rate(1), "/s", ratio(rate(1), rate(3), "floor"));
    print_figure("  crun run", rate(2), "/s");
    print_figure("  floor", rate(3), "/s");
  }
  return {};
}

}  // namespace
}  // namespace bobbin::bench
