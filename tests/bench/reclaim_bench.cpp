// How much of a paused job's memory goes back to the node, with swap on a disk, and how soon the job has
// it again.
#include <csignal>

#include "common/environment.h"
#include "common/process.h"
#include "tests/bench/support/bench.h"
#include "tests/bench/support/node.h"

namespace bobbin::bench {
namespace {

constexpr int kMebibytes = 500;

Result<double> mebibytes_in(const std::string& file) {
  return static_cast<double>(parse_number<uint64_t>(trim(TRY(read_file(file)))).value_or(0)) / (1 << 20);
}

// A job with a limit may swap only while its memory is being reclaimed.
Result<bool> is_reclaimed(const std::string& cgroup) {
  return TRY(mebibytes_in(cgroup + "/memory.swap.current")) > 0 &&
         TRY(read_file(cgroup + "/memory.swap.max")) == "0\n";
}

BENCHMARK(reclaim) {
  const std::string disk = environment_variable("BOBBIN_TEST_SWAP_DISK");
  if (disk.empty()) {
    print_title("Reclaim is measured in the VM: make bench B=reclaim");
    return {};
  }
  TRY(run({"/sbin/mkswap", disk}));
  TRY(run({"/sbin/swapon", disk}));
  TRY(cli({"run", "-d", "--id", "full", "--user", kUser, "--opportunistic", "--memory", "1G", "--", kJob,
           "lap", text(kMebibytes)}));
  const Daemon daemon = TRY(Daemon::connect());
  const std::string cgroup = TRY(daemon.call_on("Status", "full")).cgroup;
  TRY(wait_until("the job to fill its memory", [&]() -> Result<bool> {
    return TRY(mebibytes_in(cgroup + "/memory.current")) >= kMebibytes;
  }));
  const double before = TRY(mebibytes_in(cgroup + "/memory.current"));
  TRY(cli({"pause", "full", "--swap-out"}));
  TRY(wait_until("its memory to be reclaimed", [&] { return is_reclaimed(cgroup); }));
  const double after = TRY(mebibytes_in(cgroup + "/memory.current"));
  print_title(text("A paused job of ", kMebibytes, " MiB, with swap on a disk"));
  print_figure("still resident", after, "MiB", ratio(after, before, "before", 0.05));
  TRY(check(kill(TRY(daemon.call_on("Status", "full")).pid, SIGUSR1), "tell it to go on"));
  const double floor = TRY(timed([&] {
    return run(
        {"/bin/dd", "if=" + disk, "of=/dev/null", "bs=1M", text("count=", kMebibytes), "iflag=direct"});
  }));
  const double back = TRY(timed([&]() -> Result<> {
    TRY(daemon.call_on("Resume", "full"));
    return TRY(daemon.call_on("Wait", "full")).exit_status == 0 ? Result<>() : fail("its memory is damaged");
  }));
  print_figure("dd reads as much, in order", floor, "ms");
  print_figure("from resume until every page is used", back, "ms", ratio(back, floor, "dd", 8));
  return cli({"rm", "full"});
}

}  // namespace
}  // namespace bobbin::bench
