// What a job gets, and does not get, at each of the three levels.
#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "tests/system/harness/selinux.h"

namespace bobbin::test {
namespace {

constexpr std::array kLevels = {"hadoop", "standard", "movable"};
constexpr std::array kConfinedLevels = {"standard", "movable"};
constexpr const char* kNone = "0000000000000000";

std::string output_at(const std::string& level, const std::string& script) {
  return expect_ok(run_shell(script, {"--isolation", level}));
}

std::string status_at(const std::string& level) {
  return expect_ok(run_job({"cat", "/proc/self/status"}, {"--isolation", level}));
}

// The probe goes in through standard input, since a movable job may not see where it is installed.
std::string probe_at(const std::string& level, const std::string& action) {
  Command command = job({"/bin/sh", "-c", "cat >probe && chmod +x probe && exec ./probe " + action},
                        {"--isolation", level});
  command.prepare = [] { must(dup2(open_path(kProbe, O_RDONLY).get(), STDIN_FILENO), "dup2"); };
  return expect_ok(run(command));
}

Words own_namespaces_at(const std::string& level) {
  Words own;
  for (const std::string& kind : Words{"ipc", "mnt", "net", "pid", "user", "uts"}) {
    const std::string link = "/proc/self/ns/" + kind;
    if (output_at(level, "readlink " + link) != read_link(link) + "\n") own.push_back(kind);
  }
  return own;
}

TEST(isolation, every_level_runs_as_the_user_with_no_capability) {
  for (const char* level : kLevels) {
    const Note note(level);
    const std::string status = status_at(level);
    EXPECT_EQ(field(status, "Uid"), all_four(uid_of("alice")));
    EXPECT_EQ(field(status, "Gid"), all_four(gid_of("alice")));
    EXPECT_EQ(field(status, "Groups"), std::to_string(gid_of("alice")));
    for (const char* set : {"CapInh", "CapPrm", "CapEff", "CapAmb"}) EXPECT_EQ(field(status, set), kNone);
  }
}

TEST(isolation, hadoops_level_adds_only_a_cgroup) {
  EXPECT_EQ(own_namespaces_at("hadoop"), under_selinux() ? Words{"mnt"} : Words{});
  const std::string status = status_at("hadoop");
  for (const char* key : {"NoNewPrivs", "Seccomp", "CapBnd"})
    EXPECT_EQ(field(status, key), proc_status(getpid(), key));
  EXPECT_CONTAINS(output_at("hadoop", "grep ^0:: /proc/self/cgroup"), cgroup_parent() + "/containers/c-");
}

TEST(isolation, the_confined_levels_have_four_namespaces_and_the_hosts_network) {
  for (const char* level : kConfinedLevels)
    EXPECT_EQ(own_namespaces_at(level), Words{"ipc", "mnt", "pid", "uts"});
}

TEST(isolation, the_confined_levels_can_never_gain_privilege) {
  for (const char* level : kConfinedLevels) {
    const Note note(level);
    for (const std::string& status : {status_at(level), output_at(level, "cat /proc/1/status")}) {
      EXPECT_EQ(field(status, "NoNewPrivs"), "1");
      EXPECT_EQ(field(status, "Seccomp"), "2");
      EXPECT_EQ(field(status, "CapBnd"), kNone);
      EXPECT_EQ(field(status, "CapPrm"), kNone);
      EXPECT_EQ(field(status, "Uid"), all_four(uid_of("alice")));
    }
  }
}

TEST(isolation, standard_is_the_default_and_movable_has_a_flag) {
  EXPECT_EQ(field(expect_ok(run_job({"cat", "/proc/self/status"})), "Seccomp"), "2");
  EXPECT_EQ(expect_ok(run_job({"pwd"}, {"--movable"})), "/bobbin/work\n");
}

TEST(isolation, the_filter_refuses_calls_that_hadoops_level_allows) {
  EXPECT_EQ(probe_at("hadoop", "syscalls"), expect_ok(run({{kProbe, "syscalls"}, "alice"})));
  for (const char* level : kConfinedLevels)
    EXPECT_EQ(probe_at(level, "syscalls"), "setns refused\nunshare refused\n");
}

TEST(isolation, a_setuid_program_works_only_at_hadoops_level) {
  const std::string program = scratch("as-bob");
  write_file(program, read_file(kProbe));
  const ChangedMode setuid(program, "bob", 04755);
  EXPECT_EQ(output_at("hadoop", program + " euid"), std::to_string(uid_of("bob")) + "\n");
  EXPECT_EQ(output_at("standard", program + " euid"), std::to_string(uid_of("alice")) + "\n");
}

TEST(isolation, a_confined_job_sees_only_its_own_processes) {
  start_probe("neighbour", {"idle"});
  const std::string neighbour = std::to_string(status_of("neighbour")["pid"].number());
  output_at("hadoop", "ls /proc | grep -x " + neighbour);
  for (const char* level : kConfinedLevels) {
    const Words seen = split(output_at(level, "echo /proc/[0-9]*; echo /proc/1 /proc/$$"));
    EXPECT_EQ(seen.at(0), seen.at(1));
    output_at(level, "! kill -0 " + neighbour);
  }
}

TEST(isolation, orphans_are_reaped_at_every_level) {
  for (const char* level : kLevels) probe_at(level, "orphan");
}

TEST(isolation, a_job_has_three_descriptors) {
  for (const char* level : kLevels) EXPECT_EQ(probe_at(level, "descriptors"), "0\n1\n2\n");
}

TEST(isolation, the_init_holds_no_socket_and_only_the_pipes_of_its_logs) {
  start("job", {"sleep", "infinity"}, {"--movable"});
  const std::string directory = proc(status_of("job")["pid"].number(), "fd/");
  const auto is_clean = [&] {
    const std::string links = expect_ok(run({{"ls", "-l", directory}}));
    const Words lines = split(links);
    return std::ranges::count_if(lines, [](const auto& each) { return contains(each, "pipe:"); }) == 2 &&
           !contains(links, "socket:") && !contains(links, "memfd:");
  };
  EVENTUALLY(is_clean());
}

void pollute() {
  setenv("CALLERS_SECRET", "1", 1);
  must(dup2(STDOUT_FILENO, 77), "dup2");
  (void)std::signal(SIGUSR1, SIG_IGN);
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR2);
  sigprocmask(SIG_BLOCK, &blocked, nullptr);
}

TEST(isolation, nothing_of_the_callers_reaches_the_job) {
  stop_daemon();  // So that this caller starts it, too.
  const auto polluted = [](const Words& command, const char* level) {
    return expect_ok(run({job(command, {"--isolation", level}).arguments, "root", pollute}));
  };
  for (const char* level : kLevels) {
    EXPECT_LACKS(polluted({"env"}, level), "CALLERS_SECRET");
    EXPECT_EQ(polluted({"ls", "/proc/self/fd"}, level), "0\n1\n2\n3\n");  // The last is ls's own.
    const std::string status = polluted({"cat", "/proc/self/status"}, level);
    EXPECT_EQ(field(status, "SigIgn"), kNone);
    EXPECT_EQ(field(status, "SigBlk"), kNone);
  }
}

TEST(isolation, a_job_is_in_a_session_of_its_own) {
  start_probe("job", {"idle"}, {"--isolation", "hadoop"});
  const long pid = status_of("job")["pid"].number();
  EXPECT_EQ(getsid(static_cast<pid_t>(pid)), pid);
}

TEST(isolation, a_standard_job_has_the_hosts_files) {
  write_file(scratch("in"), "shared");
  output_at("standard", "cp " + scratch("in") + " " + scratch("out"));
  EXPECT_EQ(read_file(scratch("out")), "shared");
  EXPECT_EQ(stat_of(scratch("out")).st_uid, uid_of("alice"));
}

TEST(isolation, a_movable_job_has_its_directories_at_fixed_paths) {
  start("job", {"/bin/sh", "-c", "echo w >/bobbin/work/w && echo l >/bobbin/logs/l && test -d /bobbin/cache"},
        {"--movable"});
  EXPECT_EQ(exit_status_of("job"), 0);
  EXPECT_EQ(read_file(status_of("job")["work_dir"].text() + "/w"), "w\n");
  EXPECT_EQ(read_file(status_of("job")["log_dir"].text() + "/l"), "l\n");
}

TEST(isolation, a_movable_job_has_a_tmp_of_its_own) {
  const std::string name = "/tmp/" + cgroup_parent();
  EXPECT_EQ(output_at("movable", "ls -A /tmp; echo private >" + name + " && cat " + name), "private\n");
  EXPECT(!exists(name));
  EXPECT_EQ(output_at("movable", "ls -A /tmp"), "");
}

TEST(isolation, a_movable_job_does_not_inherit_the_hosts_mounts) {
  stop_daemon();
  use_private_mounts();
  make_directory(scratch("odd-mount"));
  expect_ok(run({{"mount", "-t", "tmpfs", "none", scratch("odd-mount")}}));
  EXPECT_CONTAINS(output_at("standard", "cat /proc/self/mounts"), "odd-mount");
  EXPECT_LACKS(output_at("movable", "cat /proc/self/mounts"), "odd-mount");
}

// Under systemd every mount is shared, and a careless launch would mount on the host.
TEST(isolation, a_jobs_mounts_do_not_spread_to_a_host_whose_mounts_are_shared) {
  stop_daemon();
  use_private_mounts();
  expect_ok(run({{"mount", "--make-rshared", "/"}}));
  const std::string before = read_file("/proc/self/mounts");
  for (const char* level : kConfinedLevels) start(level, {"sleep", "infinity"}, {"--isolation", level});
  EXPECT_EQ(read_file("/proc/self/mounts"), before);
}

}  // namespace
}  // namespace bobbin::test
