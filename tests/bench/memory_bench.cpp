// What a running container costs in private memory, the job's own aside. The kernel's memory is not counted.
#include <cstdlib>

#include "tests/bench/support/bench.h"
#include "tests/bench/support/crun.h"
#include "tests/bench/support/node.h"

namespace bobbin::bench {
namespace {

constexpr int kContainers = 200;
constexpr int kCrunContainers = 20;
constexpr int kGoalKib = 200;

Result<double> private_kib(pid_t pid) {
  const std::string rollup = TRY(read_file(text("/proc/", pid, "/smaps_rollup")));
  double sum = 0;
  for (const char* key : {"Private_Clean:", "Private_Dirty:"}) {
    const auto value = keyed_line(rollup, key);
    if (!value) return fail("no ", key, " for process ", pid);
    sum += std::strtod(std::string(*value).c_str(), nullptr);
  }
  return sum;
}

Result<double> mean_private_kib(const std::vector<pid_t>& pids) {
  double sum = 0;
  for (const pid_t pid : pids) sum += TRY(private_kib(pid));
  return sum / static_cast<double>(pids.size());
}

Result<double> services_kib() {
  return TRY(private_kib(TRY(daemon_pid()))) + TRY(private_kib(TRY(helper_pid())));
}

std::string id_of(int index) { return text("idle-", index); }

Result<> start_idle(int index) {
  return cli({"run", "-d", "--id", id_of(index), "--user", kUser, "--", "/bin/sleep", "infinity"});
}

struct Cost {
  double monitor;
  double init;
  double services;
};

// Container 0 is not counted: it makes the daemon and the helper load what they load only once.
Result<Cost> bobbin_cost(const Daemon& daemon) {
  TRY(start_idle(0));
  const double before = TRY(services_kib());
  std::vector<pid_t> monitors;
  std::vector<pid_t> inits;
  for (int index = 1; index <= kContainers; ++index) {
    TRY(start_idle(index));
    const Container container = TRY(daemon.call_on("Status", id_of(index)));
    monitors.push_back(container.monitor_pid);
    inits.push_back(container.pid);
  }
  const Cost cost{TRY(mean_private_kib(monitors)), TRY(mean_private_kib(inits)),
                  (TRY(services_kib()) - before) / kContainers};
  for (int index = 0; index <= kContainers; ++index) TRY(daemon.discard(id_of(index)));
  return cost;
}

Result<double> crun_cost() {
  const Crun crun = TRY(Crun::prepare({"/bin/sleep", "infinity"}));
  std::vector<pid_t> parents;
  parents.reserve(kCrunContainers);
  for (int index = 0; index < kCrunContainers; ++index) parents.push_back(TRY(crun.start(id_of(index))));
  const double cost = TRY(mean_private_kib(parents));
  int index = 0;
  for (const pid_t parent : parents) TRY(crun.kill(id_of(index++), parent));
  return cost;
}

BENCHMARK(memory) {
  const Cost cost = TRY(bobbin_cost(TRY(Daemon::connect())));
  const double crun = TRY(crun_cost());
  const double total = cost.monitor + cost.init + cost.services;

  print_title(text("Private memory per container: means of ", kContainers, " (crun: ", kCrunContainers, ")"));
  print_figure("monitor", cost.monitor, "KiB");
  print_figure("init", cost.init, "KiB");
  print_figure("growth of the daemon and the helper", cost.services, "KiB");
  print_figure("Bobbin in all", total, "KiB",
               text(ratio(total, crun, "crun"), " (goal ", kGoalKib,
                    " KiB: ", total <= kGoalKib ? "met" : "missed", ")"));
  print_figure("a waiting crun run", crun, "KiB");
  return {};
}

}  // namespace
}  // namespace bobbin::bench
