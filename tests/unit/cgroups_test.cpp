#include <unistd.h>

#include "cgroups/limits.h"
#include "cgroups/parent.h"
#include "cgroups/placement.h"
#include "cgroups/usage.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

using cgroups::Version;

constexpr const char* kOwn = "/bobbin/containers/c-c1";

// Ordinary directories in the shape of a host's cgroup mounts.
class Host {
 public:
  explicit Host(Version limits) {
    if (limits == Version::kV2) {
      mount("unified", Version::kV2, {"cpu", "memory", "pids"});
      return;
    }
    mount("unified", Version::kV2, {});
    mount("cpu", Version::kV1, {"cpu", "cpuacct"});
    for (const char* name : {"cpuset", "memory", "pids"}) mount(name, Version::kV1, {name});
  }

  Result<cgroups::Placement> place(Strings borrowed = {}) const {
    for (auto& each : borrowed) each = files.path(each);
    return cgroups::place(layout, "bobbin", ok(ContainerId::parse("c1")), borrowed);
  }

  Strings places(const Strings& borrowed = {}) const {
    Strings shown;
    for (const auto& each : ok(place(borrowed)))
      shown.push_back(text(replaced(each.absolute(), files.path(""), ""), each.borrowed ? " borrowed" : ""));
    return shown;
  }

  // `file` is MOUNT/NAME, in the container's own cgroup.
  void put(const char* file, std::string_view content = "") const { files.write(in_own(file), content); }
  std::string get(const char* file) const { return files.read(in_own(file)); }

  Result<> limit(const Limits& limits, const Strings& borrowed = {}) const {
    return cgroups::apply_allocation(ok(place(borrowed)), {limits});
  }
  Usage usage() const { return cgroups::read_usage(ok(place())); }
  std::optional<uint64_t> memory_limit() const { return cgroups::read_memory_limit(ok(place())); }

  Scratch files;
  cgroups::Layout layout;

 private:
  static std::string in_own(const char* file) { return replaced(file, "/", text(kOwn, "/")); }

  void mount(const char* name, Version version, Strings controllers) {
    files.directory(text(name, kOwn));
    layout.push_back(
        {files.path(name), version, std::move(controllers), ok(open_path(files.path(name), kDirectory))});
  }
};

std::string figures(const Usage& usage) {
  return text("memory ", usage.memory_bytes, " peak ", usage.memory_peak_bytes, " swap ", usage.swap_bytes,
              " processes ", usage.processes, " kills ", usage.oom_kills);
}

TEST(placement, a_unified_host_needs_one_cgroup) {
  EXPECT_EQ(Host(Version::kV2).places(), Strings{"unified/bobbin/containers/c-c1"});
}

TEST(placement, a_hybrid_host_adds_the_hierarchies_that_set_limits) {
  EXPECT_EQ(Host(Version::kV1).places(),
            Strings{text("unified", kOwn), text("cpu", kOwn), text("memory", kOwn), text("pids", kOwn)});
}

TEST(placement, the_nodemanagers_cgroups_take_the_place_of_bobbins) {
  EXPECT_EQ(Host(Version::kV1).places({"cpuset/yarn/c1", "cpu/yarn/c1", "cpu//yarn/c1/"}),
            Strings{text("unified", kOwn), "cpu/yarn/c1 borrowed", "cpuset/yarn/c1 borrowed",
                    text("memory", kOwn), text("pids", kOwn)});
}

TEST(placement, a_borrowed_path_must_stay_beneath_a_mount) {
  const Host host(Version::kV1);
  for (const char* path : {"etc/x", "cpu", "cpu/", "cpux/y", "cpu/../memory/x", "cpu/a/..", "cpu/."}) {
    const Note note(path);
    EXPECT_EQ(error_of(host.place({path})).cause, Cause::kCgroup);
  }
}

TEST(placement, two_cgroups_of_one_hierarchy_are_refused) {
  EXPECT_CONTAINS(error_of(Host(Version::kV2).place({"unified/a", "unified/b"})).message,
                  "cannot be in both");
}

TEST(placement, a_link_out_of_the_hierarchy_is_not_followed) {
  const Host host(Version::kV2);
  EXPECT_EQ(symlink(host.files.directory("outside").c_str(), host.files.path("unified/link").c_str()), 0);
  EXPECT_EQ(error_of(ok(host.place({"unified/link"})).front().open()).number, ELOOP);
}

TEST(limits, are_written_to_v2_files) {
  const Host host(Version::kV2);
  for (const char* file :
       {"unified/memory.max", "unified/memory.swap.max", "unified/cpu.max", "unified/pids.max"})
    host.put(file, "max\n");
  ok(host.limit({uint64_t{8} << 30, 100'000'000, 64}));
  EXPECT_EQ(host.get("unified/memory.max"), "8589934592");
  EXPECT_EQ(host.get("unified/memory.swap.max"), "0");
  EXPECT_EQ(host.get("unified/cpu.max"), "10000000000 100000");
  EXPECT_EQ(host.get("unified/pids.max"), "64");
}

TEST(limits, are_written_to_v1_files) {
  const Host host(Version::kV1);
  for (const char* file :
       {"memory/memory.limit_in_bytes", "memory/memory.swappiness", "cpu/cpu.cfs_quota_us", "pids/pids.max"})
    host.put(file);
  ok(host.limit({1 << 20, 1500, 64}));
  EXPECT_EQ(host.get("memory/memory.limit_in_bytes"), "1048576");
  EXPECT_EQ(host.get("memory/memory.swappiness"), "0");
  EXPECT_EQ(host.get("cpu/cpu.cfs_quota_us"), "150000");
  EXPECT_EQ(host.get("pids/pids.max"), "64");
}

TEST(limits, memory_is_limited_where_swap_is_not_accounted) {
  const Host host(Version::kV2);
  host.put("unified/memory.max");
  ok(host.limit({.memory_bytes = 4096}));
  EXPECT_EQ(host.memory_limit(), 4096U);
}

TEST(limits, one_that_cannot_be_applied_is_an_error) {
  Host host(Version::kV1);
  EXPECT_CONTAINS(error_of(host.limit({.millicpus = 500})).message, "cpu.cfs_quota_us");
  EXPECT_CONTAINS(error_of(host.limit({.millicpus = 500}, {"cpu/yarn/c1"})).message, "the NodeManager sets");
  host.layout.pop_back();
  EXPECT_CONTAINS(error_of(host.limit({.pids = 9})).message, "no pids cgroup controller");
  ok(host.limit({}));
}

TEST(limits, an_opportunistic_container_yields_by_weight_where_cpu_idle_is_missing) {
  for (const Version version : {Version::kV1, Version::kV2}) {
    const Host host(version);
    const char* file = version == Version::kV2 ? "unified/cpu.weight" : "cpu/cpu.shares";
    host.put(file);
    ok(cgroups::apply_allocation(ok(host.place()), {{}, {ExecutionType::kOpportunistic}}));
    EXPECT_EQ(host.get(file), version == Version::kV2 ? "1" : "2");
    ok(cgroups::apply_cpu_priority(ok(host.place()), {ExecutionType::kGuaranteed}));
    EXPECT_EQ(host.get(file), version == Version::kV2 ? "100" : "1024");
  }
}

TEST(limits, a_guaranteed_container_has_the_weight_of_its_nice_level) {
  for (const Version version : {Version::kV1, Version::kV2}) {
    const Host host(version);
    const char* file = version == Version::kV2 ? "unified/cpu.weight" : "cpu/cpu.shares";
    host.put(file);
    ok(cgroups::apply_allocation(ok(host.place()), {{}, {ExecutionType::kGuaranteed, 5}}));
    EXPECT_EQ(host.get(file), version == Version::kV2 ? "32" : "335");
  }
}

TEST(limits, an_opportunistic_container_is_idle_unless_its_cgroup_is_the_nodemanagers) {
  const Host host(Version::kV2);
  host.put("unified/cpu.idle", "0");
  ok(cgroups::apply_cpu_priority(ok(host.place({text("unified", kOwn)})), {ExecutionType::kOpportunistic}));
  EXPECT_EQ(host.get("unified/cpu.idle"), "0");
  ok(cgroups::apply_cpu_priority(ok(host.place()), {ExecutionType::kOpportunistic}));
  EXPECT_EQ(host.get("unified/cpu.idle"), "1");
}

TEST(usage, the_page_cache_can_be_left_out) {
  const Host host(Version::kV2);
  host.put("unified/memory.stat", "inactive_file 20\nactive_file 10\n");
  host.put("unified/memory.current", "100\n");
  EXPECT_EQ(cgroups::read_memory_without_cache(ok(host.place())), 70);
  host.put("unified/memory.current", "25\n");
  EXPECT_EQ(cgroups::read_memory_without_cache(ok(host.place())), 0);
}

TEST(usage, is_read_from_v2_files) {
  const Host host(Version::kV2);
  host.put("unified/cpu.stat", "usage_usec 2500000\nuser_usec 1\n");
  host.put("unified/memory.current", "10\n");
  host.put("unified/memory.swap.current", "30\n");
  host.put("unified/memory.events", "oom 9\noom_kill 2\noom_group_kill 7\n");
  host.put("unified/pids.current", "4\n");
  EXPECT_EQ(host.usage().cpu_seconds, 2.5);
  // Linux has memory.peak from 5.19 on.
  EXPECT_EQ(figures(host.usage()), "memory 10 peak 10 swap 30 processes 4 kills 2");
  host.put("unified/memory.peak", "20\n");
  EXPECT_EQ(host.usage().memory_peak_bytes, 20);
}

TEST(usage, is_read_from_v1_files) {
  const Host host(Version::kV1);
  host.put("memory/memory.usage_in_bytes", "10\n");
  host.put("memory/memory.max_usage_in_bytes", "20\n");
  host.put("memory/memory.memsw.usage_in_bytes", "41\n");
  host.put("memory/memory.stat", "swap 1\ntotal_swapcached 5\ntotal_swap 30\n");
  host.put("memory/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n");
  host.put("pids/pids.current", "4\n");
  EXPECT_EQ(figures(host.usage()), "memory 10 peak 20 swap 30 processes 4 kills 2");
}

TEST(usage, a_figure_that_the_host_lacks_is_zero) {
  for (const Version version : {Version::kV1, Version::kV2})
    EXPECT(Host(version).usage().fields() == Usage().fields());
}

TEST(usage, neither_spelling_of_no_limit_is_taken_for_one) {
  const Host unified(Version::kV2);
  unified.put("unified/memory.max", "max\n");
  EXPECT(!unified.memory_limit());
  const Host hybrid(Version::kV1);
  hybrid.put("memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT(!hybrid.memory_limit());
}

TEST(cgroup, reports_its_events_and_the_processes_that_the_caller_can_see) {
  const Host host(Version::kV2);
  host.put("unified/cgroup.events", "populated 1\nfrozen 0\n");
  host.put("unified/cgroup.procs", "17\n0\n4242\n");
  const cgroups::Cgroup cgroup = ok(ok(host.place()).front().open());
  EXPECT(ok(cgroup.events()).populated && !ok(cgroup.events()).frozen);
  EXPECT_EQ(ok(cgroup.processes()), std::vector<pid_t>{17, 4242});
}

TEST(cgroup, a_refusal_to_start_names_the_ancestor_that_is_frozen) {
  const Host host(Version::kV2);
  host.files.write("unified/a/b/c/cgroup.events", "populated 0\nfrozen 0\n");
  ok(cgroups::refuse_if_frozen(host.layout.front(), "a/b/c"));
  host.files.write("unified/a/b/c/cgroup.events", "populated 0\nfrozen 1\n");
  const std::string freeze = host.files.write("unified/a/b/cgroup.freeze", "1\n");
  EXPECT_CONTAINS(error_of(cgroups::refuse_if_frozen(host.layout.front(), "a/b/c")).message,
                  "echo 0 > " + freeze);
}

}  // namespace
}  // namespace bobbin::test
