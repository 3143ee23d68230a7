// What a pause frees, with each kind of swap, on a machine that is really short of memory.
#include <algorithm>
#include <csignal>
#include <cstdio>

#include "tests/system/harness/cluster.h"
#include "tests/system/harness/doctor.h"
#include "tests/system/harness/nodemanager.h"
#include "tests/system/harness/scheduling.h"
#include "tests/system/harness/swap.h"
#include "tests/system/harness/varlink.h"

namespace bobbin::test {
namespace {

constexpr const char* kHugePages = "/proc/sys/vm/nr_hugepages";
constexpr long kHugePageMiB = 2;
constexpr const char* kSwapOutJob = R"({"id":"job","swap_out":true})";
constexpr long kSlackMiB = 120;  // for the tests, the daemon and the page cache

long meminfo_mib(const std::string& key) { return std::stol(field(read_file("/proc/meminfo"), key)) / 1024; }
std::string megabytes(long count) { return std::to_string(count) + "M"; }
long kernel_oom_kills() { return std::stol(field(read_file("/proc/vmstat"), "oom_kill")); }

long counter(const std::string& id, const std::string& file) {
  return std::stol(read_file(cgroup_of(id) + "/" + file));
}

// Leaves the machine little more than the node's capacity. Reserved huge pages are lost to everyone else,
// and are quick to take because no one writes to them.
class SmallNode {
 public:
  explicit SmallNode(long capacity_mib) {
    configure_bobbin("capacity.memory=" + megabytes(capacity_mib));
    write_file("/proc/sys/vm/drop_caches", "3");
    // Free pages on the per-CPU lists, which can grow to hundreds of megabytes, count as not available.
    write_file("/proc/sys/vm/percpu_pagelist_high_fraction", "1000");
    for (int round = 0; round < 3; ++round) {
      write_file("/proc/sys/vm/compact_memory", "1");
      const long surplus = meminfo_mib("MemAvailable") - capacity_mib - kSlackMiB;
      write_file(kHugePages, std::to_string(std::stol(read_file(kHugePages)) + surplus / kHugePageMiB));
    }
  }
  SmallNode(const SmallNode&) = delete;
  SmallNode& operator=(const SmallNode&) = delete;
  ~SmallNode() { run({{"sh", "-c", std::string("echo 0 >") + kHugePages}}); }

  // Starts a guaranteed job that uses more memory than the machine has left.
  void start_guaranteed(long mebibytes, const Gate& gate, bool in_time = true) const {
    EXPECT_GE(mebibytes, meminfo_mib("MemAvailable") + kSlackMiB / 2);
    start_holding("g", "random", mebibytes, gate, guaranteed("", megabytes(mebibytes + 16)));
    EXPECT_GE(usage_of("g", "memory_bytes"), mebibytes * kMiB);
    EXPECT_EQ(usage_of("g", "swap_bytes"), 0);
    if (in_time) EXPECT_EQ(kernel_oom_kills(), oom_kills_);
  }

 private:
  long oom_kills_ = kernel_oom_kills();
};

// As under systemd. While a program runs in the root cgroup, setup forbids the kernel to swap on its own.
class EmptyRootCgroup {
 public:
  EmptyRootCgroup() {
    expect_ok(run({{"mkdir", programs_}}));
    move_all(unified_mount(), programs_);
  }
  EmptyRootCgroup(const EmptyRootCgroup&) = delete;
  EmptyRootCgroup& operator=(const EmptyRootCgroup&) = delete;
  ~EmptyRootCgroup() {
    move_all(programs_, unified_mount());
    run({{"rmdir", programs_}});
  }

 private:
  // A kernel thread has no executable.
  static void move_all(const std::string& from, const std::string& to) {
    run({{"sh", "-c",
          "for pid in $(cat $1/cgroup.procs); do [ ! -e /proc/$pid/exe ] || echo $pid >$2/cgroup.procs; done",
          "sh", from, to}});
  }

  std::string programs_ = unified_mount() + "/programs";
};

std::vector<long> helpers() {
  std::vector<long> found = processes_in(unified_mount() + "/" + cgroup_parent() + "/monitors");
  std::erase_if(found, [](long pid) { return proc_status(pid, "Name") != "bobbin-helper"; });
  return found;
}

void expect_swapped_out(const std::string& id, long mebibytes) {
  EVENTUALLY(counter(id, "memory.swap.current") > 0 && !is_being_reclaimed(id));
  const long resident = usage_of(id, "memory_bytes");
  std::printf("     %.2f%% of %ld MiB stayed resident\n",
              100.0 * static_cast<double>(resident) / static_cast<double>(mebibytes * kMiB), mebibytes);
  (void)std::fflush(stdout);
  EXPECT_LE(resident, mebibytes * kMiB / 20);
  EXPECT_GE(usage_of(id, "swap_bytes"), mebibytes * kMiB * 19 / 20);
}

void expect_both_to_survive(const std::string& data, long held_mib, long needed_mib) {
  const SmallNode node(needed_mib + 48);
  const Gate gate;
  start_holding("job", data, held_mib, gate, opportunistic("", megabytes(held_mib + 16)));
  node.start_guaranteed(needed_mib, gate);
  EXPECT_EQ(states(), "g:RUNNING job:PAUSED");
  expect_swapped_out("job", held_mib);
  gate.open();
  for (const char* id : {"g", "job"}) expect_intact(id);
}

void expect_the_paused_job_to_be_killed() {
  const SmallNode node(280);
  const Gate gate;
  start_holding("job", "random", 240, gate, opportunistic("", "256M"));
  node.start_guaranteed(256, gate);
  expect_preempted("job", "still occupied");
  gate.open();
  expect_intact("g");
}

VM_TEST(reclaim, with_swap_on_disk_a_guaranteed_job_uses_a_paused_jobs_memory) {
  const Swap swap = Swap::on_disk(1024);
  EXPECT_CONTAINS(doctors_report(), "to swap on disk");
  expect_both_to_survive("random", 512, 512);
}

VM_SOAK_TEST(reclaim, with_no_swap_a_nodemanagers_movable_victim_waits_on_disk_for_its_resume) {
  configure_bobbin(std::string("yarn.isolation=movable\nmovable.mounts=") + kPrefix + "/tests");
  turn_on_checkpoints();
  const SmallNode node(360);
  const YarnContainer victim(std::string("exec >out 2>&1; exec ") + kVerifier + " 200 sleep");
  Process launch(victim.launch());
  EVENTUALLY_EQ(read_file(victim.work_dir + "/out"), "ready\n");
  const long pid = victim.pid();
  expect_ok(cli({"pause", "--nodemanager", victim.id}, kServiceUser));
  const Gate gate;
  start_holding("g", "random", meminfo_mib("MemAvailable") - kSlackMiB / 2, gate, {});
  EVENTUALLY_EQ(state_of(victim.id), "CHECKPOINTED");
  expect_ok(signal_pid(pid, 0));
  gate.open();
  expect_intact("g");
  expect_ok(cli({"resume", "--nodemanager", victim.id}, kServiceUser));
  write_file(victim.work_dir + "/finish", "");
  expect_exit(launch.finish(), 42);
}

VM_TEST(reclaim, a_job_that_is_preempted_for_cpus_alone_stays_in_memory) {
  const Swap swap = Swap::on_disk(1024);
  const Gate gate;
  start_holding("job", "random", 64, gate, opportunistic("2", "100M"));
  expect_ok(run_job({"sleep", "1"}, guaranteed("2", "10M")));
  EVENTUALLY_EQ(state_of("job"), "RUNNING");
  EXPECT_EQ(counter("job", "memory.swap.peak"), 0);
}

VM_TEST(reclaim, a_resumed_jobs_memory_comes_back_before_it_is_touched) {
  const Swap swap = Swap::on_disk(1024);
  const Gate gate;
  start_holding("job", "random", 64, gate, opportunistic("", "100M"));
  expect_ok(cli({"pause", "job", "--swap-out"}));
  expect_swapped_out("job", 64);
  expect_ok(cli({"resume", "job"}));
  EVENTUALLY(counter("job", "memory.current") >= 64 * kMiB);
  gate.open();
  expect_intact("job");
}

VM_TEST(reclaim, setup_adds_swap_that_only_paused_jobs_use_and_takes_it_back_when_that_is_safe) {
  const std::string outside = unified_mount() + "/" + cgroup_parent() + ".command/memory.swap.max";
  const std::string swappiness = read_file("/proc/sys/vm/swappiness");
  const EmptyRootCgroup empty;
  const Gate gate;
  submit("earlier", {});
  expect_ok(cli({"setup", "--swap", "400M"}));
  EXPECT_EQ(owner_and_mode(state_path("swap")), "0:0 600");
  EXPECT_EQ(Json::parse(expect_ok(cli({"setup", "--swap", "--json"})))["changes"].items().size(), 0);
  submit("later", {});
  for (const char* id : {"earlier", "later"}) EXPECT(!is_being_reclaimed(id));
  EXPECT_EQ(read_file(outside), "0\n");
  {
    const SmallNode node(304);
    start_holding("job", "random", 256, gate, opportunistic("", "272M"));
    node.start_guaranteed(256, gate);
    expect_swapped_out("job", 256);
    // What the moved programs had in memory is still charged to the root cgroup.
    EXPECT_EQ(as_root("grep -slE '^VmSwap:\\s+[1-9]' /proc/[0-9]*/status | sed s/status/cgroup/ | xargs grep "
                      "-LE 'c-job|programs'; :"),
              "");
    expect_refusal(cli({"setup", "--no-swap"}), {"paused jobs have"});
    gate.open();
    for (const char* id : {"g", "job"}) expect_intact(id);
  }
  expect_ok(cli({"setup", "--no-swap"}));
  EXPECT(!has_swap() && !exists(state_path("swap")));
  EXPECT_EQ(read_file(outside) + read_file("/proc/sys/vm/swappiness"), "max\n" + swappiness);
}

VM_TEST(reclaim, with_setups_swap_a_paused_job_survives_a_reclaim_that_stands_still) {
  const EmptyRootCgroup empty;
  expect_ok(cli({"setup", "--swap", "400M"}));
  {
    const SmallNode node(304);
    const Gate gate;
    start_holding("job", "random", 256, gate, opportunistic("", "272M"));
    Varlink().call("Pause", kSwapOutJob);
    EVENTUALLY(is_being_reclaimed("job"));
    const auto worker = static_cast<pid_t>(std::ranges::max(helpers()));
    kill(worker, SIGSTOP);
    node.start_guaranteed(256, gate);
    kill(worker, SIGCONT);
    EXPECT_EQ(states(), "g:RUNNING job:PAUSED");
    gate.open();
    expect_intact("g");
    expect_ok(cli({"resume", "job"}));
    expect_intact("job");
  }
  expect_ok(cli({"setup", "--no-swap"}));
}

VM_TEST(reclaim, setup_keeps_swap_that_the_capacity_needs_and_follows_a_change_of_its_file) {
  configure_bobbin("capacity.memory=100M");
  const Gate gate;
  expect_ok(cli({"setup", "--swap", "100M"}));
  EXPECT_EQ(read_file("/proc/sys/vm/swappiness"), "0\n");
  start_holding("job", "random", 64, gate, opportunistic("", "80M"));
  start_holding("g", "random", 64, gate, guaranteed("", "80M"));
  expect_swapped_out("job", 64);
  expect_refusal(cli({"setup", "--no-swap"}), {"paused jobs have"});
  gate.open();
  for (const char* id : {"g", "job"}) expect_intact(id);
  configure_bobbin("swap.file=" + state_path("other"));
  expect_ok(cli({"setup", "--no-swap"}));
  EXPECT(!has_swap() && !exists(state_path("swap")));
}

VM_TEST(reclaim, setup_leaves_other_swap_and_other_files_alone) {
  const Swap swap = Swap::on_disk(16);
  const std::string swappiness = read_file("/proc/sys/vm/swappiness");
  EXPECT_CONTAINS(cli({"setup", "--swap", "16M"}).err, "other swap");
  EXPECT_EQ(read_file("/proc/sys/vm/swappiness"), swappiness);
  expect_ok(cli({"setup", "--no-swap"}));
  EXPECT_EQ(split(read_file("/proc/swaps")).size(), 2);
  configure_bobbin("swap.file=/etc/passwd");
  for (const char* option : {"--swap", "--no-swap"})
    expect_refusal(cli({"setup", option}), {"not a swap file of Bobbin's"});
}

VM_TEST(reclaim, a_job_that_could_not_be_read_back_is_not_checkpointed) {
  const Swap swap = Swap::on_disk(1024);
  const SmallNode node(304);
  const Gate gate;
  start_holding("job", "random", 256, gate,
                opportunistic("", "272M") +
                    Words{"--movable", "--mount", scratch(""), "--mount", std::string(kPrefix) + "/tests"});
  node.start_guaranteed(256, gate);
  expect_swapped_out("job", 256);
  expect_refusal(cli({"checkpoint", "job"}), {"in swap"});
  gate.open();
  for (const char* id : {"g", "job"}) expect_intact(id);
}

VM_TEST(reclaim, does_not_delay_the_pause_and_stops_at_a_resume) {
  const Swap swap = Swap::on_disk(1024);
  const Gate gate;
  start_holding("job", "random", 256, gate, opportunistic("", "300M"));
  Varlink daemon;
  daemon.call("Pause", kSwapOutJob);
  EVENTUALLY(counter("job", "memory.swap.current") > 0);
  daemon.call("Resume", id_parameter("job"));
  EVENTUALLY(!is_being_reclaimed("job"));
  EXPECT_GE(usage_of("job", "memory_bytes"), 64 * kMiB);
  gate.open();
  expect_intact("job");
}

VM_TEST(reclaim, is_finished_after_a_crash) {
  const Swap swap = Swap::on_disk(1024);
  const Gate gate;
  start_holding("job", "random", 128, gate, opportunistic("", "160M"));
  const long daemon = daemon_pid();
  Varlink().call("Pause", kSwapOutJob);
  EVENTUALLY(counter("job", "memory.swap.current") > 0);
  for (const long pid : helpers()) kill_and_wait(pid);
  kill_and_wait(daemon);
  EXPECT_EQ(state_of("job"), "PAUSED");
  EVENTUALLY(counter("job", "memory.current") < 6 * kMiB);
  expect_swapped_out("job", 128);
  end_job("job");
}

VM_TEST(reclaim, follows_a_nodemanagers_pause_and_leaves_its_cgroup_as_it_was) {
  const Swap swap = Swap::on_disk(1024);
  const YarnHierarchy hierarchy;
  const Gate gate;
  YarnContainer container(std::string("exec ") + kLoad + " random 64 " + gate.path());
  const std::string cgroup = hierarchy.add(container, "memory");
  const std::string rule = std::to_string(kMiB) + "\n";
  write_file(cgroup + "/memory.swap.max", rule);
  Process launch(container.launch());
  launch.wait_for_output("ready\n");
  expect_ok(cli({"pause", "--nodemanager", container.id, "--swap-out"}, kServiceUser));
  EVENTUALLY(std::stol(read_file(cgroup + "/memory.current")) < 64 * kMiB / 20);
  EVENTUALLY_EQ(read_file(cgroup + "/memory.swap.max"), rule);
  EXPECT_GE(usage_of(container.id, "swap_bytes"), 60 * kMiB);
  expect_ok(cli({"resume", "--nodemanager", container.id}, kServiceUser));
  gate.open();
  EXPECT_CONTAINS(expect_ok(launch.finish()), "intact");
}

VM_TEST(reclaim, with_zram_a_job_whose_data_compresses_survives_too) {
  const Swap swap = Swap::in_zram(512);
  EXPECT_CONTAINS(doctors_report(), "as far as it compresses");
  expect_both_to_survive("sparse", 256, 256);
}

VM_TEST(reclaim, with_zram_data_that_does_not_compress_is_not_promised_twice) {
  const Swap swap = Swap::in_zram(512);
  const SmallNode node(280);
  const Gate gate;
  start_holding("job", "random", 240, gate, opportunistic("", "256M"));
  node.start_guaranteed(256, gate,
                        /*in_time=*/false);  // the kernel may act before compressing has been given up
  EVENTUALLY_EQ(state_of("job"), "COMPLETE");
  EXPECT_EQ(status_of("job")["exit_status"].number(), -102);
  gate.open();
  expect_intact("g");
}

VM_TEST(reclaim, with_no_swap_the_guaranteed_job_survives) {
  EXPECT(!has_swap());
  expect_the_paused_job_to_be_killed();
}

VM_TEST(reclaim, with_swap_full_the_guaranteed_job_survives) {
  const Swap swap = Swap::on_disk(16);
  const Gate gate("filler");
  start_holding("filler", "random", 20, gate, opportunistic("", "32M"));
  expect_ok(cli({"pause", "filler", "--swap-out"}));
  EVENTUALLY(counter("filler", "memory.swap.current") > 0 && !is_being_reclaimed("filler"));
  EXPECT_CONTAINS(doctors_report(), "swap is full");
  expect_the_paused_job_to_be_killed();
}

}  // namespace
}  // namespace bobbin::test
