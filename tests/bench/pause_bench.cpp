// Pausing a container of 1,000 sleeping processes. Every contender freezes the same ones.
#include <poll.h>
#include <unistd.h>

#include "tests/bench/support/bench.h"
#include "tests/bench/support/node.h"

namespace bobbin::bench {
namespace {

constexpr size_t kProcesses = 1000;
constexpr int kRounds = 60;
constexpr const char* kId = "crowd";
// The kernel holds back a change of cgroup.events that comes within 10 ms of the one before.
constexpr std::chrono::milliseconds kSettle(40);

class Freezer {
 public:
  static Result<Freezer> open(const std::string& cgroup) {
    Freezer freezer;
    freezer.freeze_ = TRY(open_path(cgroup + "/cgroup.freeze", O_WRONLY));
    freezer.events_ = TRY(open_path(cgroup + "/cgroup.events", O_RDONLY));
    return freezer;
  }

  Result<bool> is_frozen() const {
    TRY(check(lseek(events_.get(), 0, SEEK_SET), "rewind cgroup.events"));
    return TRY(read_all(events_, 4096)).find("frozen 1") != std::string::npos;
  }

  // Returns when the kernel reports the change.
  Result<> set(bool frozen) const {
    TRY(write_all(freeze_.get(), frozen ? "1" : "0"));
    pollfd change{events_.get(), POLLPRI, 0};
    while (TRY(is_frozen()) != frozen) {
      if (poll(&change, 1, 10'000) <= 0) return fail("cgroup.freeze had no effect in 10 seconds");
    }
    return {};
  }

 private:
  Fd freeze_;
  Fd events_;
};

Result<std::string> start_crowd(const Daemon& daemon) {
  TRY(cli(
      {"run", "-d", "--id", kId, "--user", kUser, "--opportunistic", "--", kJob, "sleep", text(kProcesses)}));
  std::string cgroup = TRY(daemon.call_on("Status", kId)).cgroup;
  TRY(wait_until("the processes to start", [&]() -> Result<bool> {
    return split(TRY(read_file(cgroup + "/cgroup.procs")), '\n').size() >
           kProcesses;  // The init is one more.
  }));
  return cgroup;
}

using Action = std::function<Result<>()>;

Contender pausing(const Freezer& freezer, const Action& pause, const Action& resume) {
  return [&freezer, pause, resume]() -> Result<double> {
    const double milliseconds = TRY(timed(pause));
    if (!TRY(freezer.is_frozen())) return fail("the pause returned before the cgroup was frozen");
    TRY(resume());
    return milliseconds;
  };
}

Action calling(const Daemon& daemon, const char* method) {
  return [&daemon, method]() -> Result<> {
    TRY(daemon.call_on(method, kId));
    return {};
  };
}

BENCHMARK(pause) {
  const Daemon daemon = TRY(Daemon::connect());
  const Freezer freezer = TRY(Freezer::open(TRY(start_crowd(daemon))));
  const Action command = [] { return cli({"pause", kId}); };
  const Action freeze = [&] { return freezer.set(true); };
  const Action thaw = [&] { return freezer.set(false); };
  const Contender by_command = pausing(freezer, command, calling(daemon, "Resume"));
  const Contender by_socket = pausing(freezer, calling(daemon, "Pause"), calling(daemon, "Resume"));
  const auto ms = TRY(race({by_command, by_socket, pausing(freezer, freeze, thaw)}, kRounds, kSettle));

  print_title(text("Pause ", kProcesses, " processes: medians of ", kRounds));
  print_figure("bobbin pause", ms[0], "ms", ratio(ms[0], ms[2], "floor"));
  print_figure("Pause over an open socket", ms[1], "ms", ratio(ms[1], ms[2], "floor", 1.25));
  print_figure("floor: a write to cgroup.freeze", ms[2], "ms");
  return daemon.discard(kId);
}

}  // namespace
}  // namespace bobbin::bench
