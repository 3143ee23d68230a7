// What other tests rely on in the lab itself.
#include <cstdlib>

#include "tests/system/harness/cluster.h"

namespace bobbin::test {
namespace {

Outcome lab(const std::string& tool, const Words& arguments) { return run(lab_tool(tool, arguments)); }

TEST(lab, a_sandbox_returns_the_status_and_leaves_nothing_behind) {
  const Words printed = split(expect_exit(lab("sandbox", {"sh", "-ec", R"(
    echo passer-by:x:50000:50000::/:/bin/sh >>/etc/passwd
    touch "/tmp/$BOBBIN_TEST_CGROUP"
    bobbin run -d --id left --user passer-by --opportunistic -- sleep infinity >/dev/null
    bobbin pause left >/dev/null
    bobbin status left --json | jq .pid
    bobbin daemon status --json | jq .pid
    echo "$BOBBIN_TEST_CGROUP"
    exit 7)"}),
                                          7));
  EXPECT_EQ(printed.size(), 3);
  EXPECT(!is_alive(std::stol(printed[0])));
  EXPECT(!is_alive(std::stol(printed[1])));
  for (const std::string& mount : cgroup_mounts()) EXPECT(!exists(mount + "/" + printed[2]));
  EXPECT(!exists("/var/cache/bobbin-lab/sandboxes/" + printed[2]));
  EXPECT(!exists("/tmp/" + printed[2]));
  EXPECT_LACKS(read_file("/etc/passwd"), "passer-by");
}

VM_TEST(lab, the_guest_has_pure_cgroup_v2_and_a_swap_disk_that_starts_off) {
  EXPECT_EQ(cgroup_mounts(), Words{"/sys/fs/cgroup"});
  EXPECT(!is_hybrid());
  const char* disk = std::getenv("BOBBIN_TEST_SWAP_DISK");
  if (disk == nullptr) fail("BOBBIN_TEST_SWAP_DISK is not set");
  EXPECT_EQ(field(read_file("/proc/meminfo"), "SwapTotal"), "0 kB");
  expect_ok(run({{"/sbin/mkswap", disk}}));
  expect_ok(run({{"/sbin/swapon", disk}}));
  EXPECT_CONTAINS(read_file("/proc/swaps"), disk);
  expect_ok(run({{"/sbin/swapoff", disk}}));
}

VM_TEST(lab, jobs_on_two_nodes_share_an_id_and_reach_each_other) {
  const std::string printed = expect_ok(lab("two-nodes", {"sh", "-ec", R"(
    on-node a bobbin run -d --id same --user alice -- busybox nc -l -p 7000 -e uname -n >/dev/null
    until on-node a ss -Hltn | grep -q :7000; do sleep 0.1; done
    on-node b bobbin run --id same --user bob -- sh -c 'uname -n; busybox nc node-a 7000')"}));
  EXPECT_EQ(printed, "node-b\nnode-a\n");
  EXPECT_EQ(listed_ids(), Words{});
}

}  // namespace
}  // namespace bobbin::test
