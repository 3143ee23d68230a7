// A checkpoint and its restore, sealing included.
#include <cstdlib>

#include "tests/bench/support/bench.h"
#include "tests/bench/support/node.h"

namespace bobbin::bench {
namespace {

BENCHMARK(checkpoint) {
  if (std::getenv("BOBBIN_TEST_VM") == nullptr) {
    print_title("A checkpoint is measured in the VM: make bench B=checkpoint");
    return {};
  }
  const auto ran = run({"/usr/bin/env", "PATH=/var/opt/bobbin/bin:/usr/sbin:/usr/bin", "sh", "-c",
                        "/var/opt/bobbin/tests/save-both-ways 1024 >/tmp/checkpoint-figures 2>&1"});
  const std::string printed = TRY(read_file("/tmp/checkpoint-figures"));
  if (!ran) return fail(printed);
  auto seconds = [&](const char* name) {
    return static_cast<double>(parse_number<long>(keyed_line(printed, name).value_or("")).value_or(0)) / 1000;
  };
  const double own = seconds("save") + seconds("restore");
  const double plain = seconds("plain_save") + seconds("plain_restore");
  print_title("Save and restore a job of 1 GiB");
  print_figure("bobbin checkpoint, and restore", own, "s", ratio(own, plain, "plain CRIU", 1.2));
  print_figure("  of which the checkpoint", seconds("save"), "s");
  print_figure("plain CRIU: dump, sync, restore", plain, "s");
  print_figure("  of which the dump and the sync", seconds("plain_save"), "s");
  return {};
}

}  // namespace
}  // namespace bobbin::bench
