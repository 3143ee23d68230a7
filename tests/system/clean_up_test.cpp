// Nothing outlives a container, and cleaning up touches nothing else.
#include <linux/sched.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <csignal>

#include "tests/system/harness/node.h"

namespace bobbin::test {
namespace {

void expect_dead(const std::vector<long>& pids) {
  for (const long pid : pids) EXPECT(!is_alive(pid));
}

TEST(clean_up, a_process_that_left_its_session_ends_with_the_job) {
  for (const char* level : {"hadoop", "standard"}) {
    const Gate gate(level);
    start_probe(level, {"daemonize", gate.path(), "5"}, {"--isolation", level});
    const std::vector<long> pids = processes_in(cgroup_of(level));
    EXPECT_GE(pids.size(), 2);
    gate.open();
    EXPECT_EQ(exit_status_of(level), 5);
    expect_dead(pids);
    EXPECT(!exists(cgroup_of(level)));
  }
}

TEST(clean_up, a_process_that_left_its_session_ends_with_a_kill) {
  const Gate gate;
  start_probe("job", {"daemonize", gate.path(), "0"}, {"--isolation", "hadoop"});
  const std::vector<long> pids = processes_in(cgroup_of("job"));
  EXPECT_EQ(pids.size(), 3);  // with the one that copies its logs
  expect_ok(cli({"kill", "job"}));
  expect_dead(pids);
  EXPECT_EQ(exit_status_of("job"), 128 + SIGTERM);
}

// Leaves a directory of alice's outside the container, and many links to it inside.
void build_maze(const std::string& id, int depth) {
  make_directory(scratch("outside"), "alice", 0750);
  write_file(scratch("outside/keep"), "kept");
  start(id, {kProbe, "maze", scratch("outside"), std::to_string(depth)});
  EXPECT_EQ(exit_status_of(id), 0);
}

void expect_only_the_maze_gone(const std::string& id) {
  EXPECT(!exists(state_path("work/" + id)));
  EXPECT_EQ(read_file(scratch("outside/keep")), "kept");
  EXPECT_EQ(stat_of(scratch("outside")).st_mode & ALLPERMS, 0750);
}

// Deeper than PATH_MAX, and than the usual limit of 1,024 descriptors.
TEST(clean_up, a_deep_tree_of_locked_directories_and_links_is_deleted_whole) {
  build_maze("job", 1500);
  expect_ok(cli({"rm", "job"}));
  expect_only_the_maze_gone("job");
}

TEST(clean_up, two_deletes_at_once_delete_the_tree_whole) {
  build_maze("job", 300);
  Process first({{"bobbin", "rm", "job"}});
  Process second({{"bobbin", "rm", "job"}});
  int removed = 0;
  for (const Outcome& outcome : {first.finish(), second.finish()}) {
    if (outcome.status != 0) expect_refusal(outcome, {"no such container"});
    removed += outcome.status == 0 ? 1 : 0;
  }
  EXPECT_GE(removed, 1);
  expect_only_the_maze_gone("job");
}

TEST(clean_up, a_job_that_locks_its_own_directories_is_still_removed) {
  start("job", {"/bin/sh", "-c", "touch file && chmod 0 . " + state_path("logs/job")});
  EXPECT_EQ(exit_status_of("job"), 0);
  expect_ok(cli({"rm", "job"}));
  EXPECT(!exists(state_path("work/job")));
  EXPECT(!exists(state_path("logs/job")));
}

void launch_well_and_badly(int round) {
  const std::string level = Words{"hadoop", "standard", "movable"}.at(round % 3);
  const Words options = {"--isolation", level, "--memory", "64M", "--cpus", "1", "--pids", "20"};
  expect_ok(run_job({"true"}, options));
  expect_exit(run_job({"/no/such/program"}, options), 127);
  expect_exit(run_job({"/etc/passwd"}, options), 126);
  expect_refusal(run_as("root"), {});
  expect_refusal(run_as("no-such-user"), {});
  // Too little to start in: the launch fails after its cgroup is made.
  EXPECT_NE(run_job({"true"}, {"--isolation", level, "--memory", "4K"}).status, 0);
}

// The check after every test covers cgroups, mounts and records.
TEST(clean_up, many_launches_with_failures_among_them_leave_no_descriptor_or_child) {
  const long daemon = daemon_pid();
  const long helper = helper_pid();
  const auto descriptors = [](long pid) { return list_directory(proc(pid, "fd")).size(); };
  for (int round = 0; round < 3; ++round) launch_well_and_badly(round);
  const size_t daemons = descriptors(daemon);
  const size_t helpers = descriptors(helper);
  for (int round = 0; round < (in_vm() ? 6 : 21); ++round) launch_well_and_badly(round);
  EVENTUALLY(descriptors(daemon) <= daemons && descriptors(helper) <= helpers);
  EVENTUALLY_EQ(read_file(proc(helper, "task/" + std::to_string(helper) + "/children")), "");
  EXPECT_EQ(daemon_pid(), daemon);
  EXPECT_EQ(helper_pid(), helper);
}

// A process with a chosen pid. It blocks every signal, so that any that was sent stays visible.
class Bystander {
 public:
  Bystander(long pid, const std::string& user) : pid_(static_cast<pid_t>(pid)) {
    clone_args arguments = {};
    arguments.exit_signal = SIGCHLD;
    arguments.set_tid = reinterpret_cast<uintptr_t>(&pid_);
    arguments.set_tid_size = 1;
    long made = -1;
    EVENTUALLY((made = syscall(SYS_clone3, &arguments, sizeof arguments)) >= 0);
    if (made == 0) stand_by(user);
    EVENTUALLY_EQ(proc_status(pid_, "Name"), "sleep");
  }
  Bystander(const Bystander&) = delete;
  Bystander& operator=(const Bystander&) = delete;
  ~Bystander() { kill(pid_, SIGKILL); }

  void expect_untouched() const {
    EXPECT(is_alive(pid_));
    EXPECT_EQ(proc_status(pid_, "ShdPnd"), "0000000000000000");
    EXPECT_EQ(proc_status(pid_, "SigPnd"), "0000000000000000");
  }

 private:
  [[noreturn]] static void stand_by(const std::string& user) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, nullptr);
    setsid();
    become(user);
    execlp("sleep", "sleep", "infinity", nullptr);
    _exit(1);
  }

  pid_t pid_;
};

TEST(clean_up, a_process_that_took_over_a_recorded_pid_is_not_signalled) {
  start_probe("job", {"idle"}, {"--isolation", "hadoop"});
  const Json status = status_of("job");
  stop_daemon();
  kill_and_wait(status["monitor_pid"].number());
  kill(static_cast<pid_t>(status["pid"].number()), SIGKILL);
  const Bystander as_job(status["pid"].number(), "alice");
  const Bystander as_monitor(status["monitor_pid"].number(), kServiceUser);
  cli({"kill", "job", "--signal", "USR1"});
  cli({"kill", "job"});
  EVENTUALLY_EQ(state_of("job"), "COMPLETE");
  expect_ok(cli({"rm", "job"}));
  as_job.expect_untouched();
  as_monitor.expect_untouched();
}

}  // namespace
}  // namespace bobbin::test
