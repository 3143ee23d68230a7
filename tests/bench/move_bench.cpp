// Downtime of a live move, as the job itself sees it.
#include <cstdlib>

#include "tests/bench/support/bench.h"
#include "tests/bench/support/node.h"

namespace bobbin::bench {
namespace {

constexpr const char* kFigures = "/tmp/move-figures";

BENCHMARK(move) {
  const char* stage = std::getenv("BOBBIN_TEST_STAGE");
  const char* parent = std::getenv("BOBBIN_TEST_CGROUP");
  if (std::getenv("BOBBIN_TEST_VM") == nullptr || stage == nullptr || parent == nullptr) {
    print_title("A move is measured in the VM: make bench B=move");
    return {};
  }
  const auto ran =
      run({"/usr/bin/env", text("BOBBIN_TEST_STAGE=", stage), text("BOBBIN_TEST_CGROUP=", parent),
           "PATH=/var/opt/bobbin/bin:/usr/sbin:/usr/bin", "sh", "-c",
           text("cd /var/opt/bobbin/tests && lab/two-nodes $PWD/move-both-ways 1024 >", kFigures, " 2>&1")});
  const std::string printed = TRY(read_file(kFigures));
  if (!ran || !keyed_line(printed, "plain_stall") || !keyed_line(printed, "live_stall")) return fail(printed);
  auto figure = [&](const char* name) {
    return static_cast<double>(parse_number<long>(keyed_line(printed, name).value_or("")).value_or(0));
  };
  const double live = figure("live_stall");
  const double plain = figure("plain_stall");
  print_title("Move a job of 1 GiB that keeps 1 MiB busy: its longest stall");
  print_figure("live", live, "ms", ratio(live, plain, "plain CRIU", 0.03));
  print_figure("  of which the restore", figure("live_restore"), "ms",
               ratio(figure("live_restore"), live, "the stall"));
  print_figure("  rounds", figure("live_rounds"), "");
  print_figure("plain CRIU: dump, copy, restore", plain, "ms");
  print_figure("  of which the restore", figure("plain_restore"), "ms",
               ratio(figure("plain_restore"), plain, "the stall"));
  print_figure("live, for a job of 8 MiB", figure("small_stall"), "ms");
  const double growth = live - figure("small_stall");
  print_figure("what 1 GiB adds to that", growth, "ms",
               ratio(growth, figure("plain_restore"), "plain CRIU's restore", 0.5));
  print_figure("both daemons' peak memory", figure("live_daemons") / 1024, "MiB",
               ratio(figure("live_daemons"), figure("small_daemons"), "that after 8 MiB"));
  return {};
}

}  // namespace
}  // namespace bobbin::bench
