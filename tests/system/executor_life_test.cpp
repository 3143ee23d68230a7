// A NodeManager's container from its launch on: signals, pauses, cgroups, and the death of whatever watches
// it.
#include <linux/sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "tests/system/harness/nodemanager.h"

namespace bobbin::test {
namespace {

constexpr int kGone = 9;
constexpr const char* kTrap = "exec /var/opt/bobbin/tests/probe trap";

Process started(const Command& command) {
  Process process(command);
  process.wait_for_output("ready\n");
  return process;
}

void plug_in(const std::string& verb, const YarnContainer& container) {
  expect_ok(cli({verb, "--nodemanager", container.id}, kServiceUser));
}

bool is_really_frozen(const YarnContainer& container) {
  return field(read_file(status_of(container.id)["cgroup"].text() + "/cgroup.events"), "frozen") == "1";
}

void remove_as_nodemanager(const std::string& cgroup) { expect_ok(run({{"rmdir", cgroup}, kServiceUser})); }

TEST(executor_signal, reaches_the_job_and_answers_9_once_it_has_ended) {
  const YarnContainer container(kTrap);
  Process launch = started(container.launch());
  const long pid = container.pid();
  expect_ok(signal_pid(pid, 0));
  expect_exit(signal_pid(pid, SIGKILL, "bob"), kGone);
  expect_ok(signal_pid(pid, SIGQUIT));
  launch.wait_for_output("caught 3\n");
  expect_ok(signal_pid(pid, SIGTERM));
  EXPECT_EQ(expect_exit(launch.finish(), 7), "ready\ncaught 3\ncaught 15\n");
  for (const int signal : {0, SIGTERM, SIGKILL}) expect_exit(signal_pid(pid, signal), kGone);
}

TEST(executor_signal, one_sent_as_soon_as_the_pid_file_appears_is_not_lost) {
  for (int number = 1; number <= 5; ++number) {
    const YarnContainer container("exec sleep 1000", number);
    Process launch(container.launch());
    expect_ok(signal_pid(container.pid(), SIGTERM));
    expect_exit(launch.finish(), 143);
  }
}

TEST(executor_signal, kill_ends_even_what_has_left_the_session) {
  const YarnContainer container("setsid -f sh -c 'echo $$ ready; exec sleep 1000'; exec sleep 1000");
  Process launch = started(container.launch());
  const long runaway = std::stol(launch.out());
  expect_ok(signal_pid(container.pid(), SIGKILL));
  expect_exit(launch.finish(), 137);
  EXPECT(!is_alive(runaway));
}

TEST(executor_signal, the_late_kill_for_an_upgraded_container_spares_its_next_launch) {
  const YarnContainer container("echo ready; exec sleep 1000");
  Process first = started(container.launch());
  const long old_pid = container.pid();
  expect_ok(signal_pid(old_pid, SIGTERM));
  expect_exit(first.finish(), 143);
  container.delete_launch_files();
  Process second = started(container.launch());
  EXPECT(!exists(container.pid_file + ".exitcode"));
  expect_exit(signal_pid(old_pid, SIGKILL), kGone);
  expect_ok(signal_pid(container.pid(), SIGTERM));
  expect_exit(second.finish(), 143);
}

// A session leader of alice's with the pid that it is given.
pid_t reuse_pid(pid_t pid) {
  clone_args arguments{};
  arguments.exit_signal = SIGCHLD;
  arguments.set_tid = reinterpret_cast<uintptr_t>(&pid);
  arguments.set_tid_size = 1;
  const uid_t alice = uid_of("alice");
  const gid_t group = gid_of("alice");
  if (must(syscall(SYS_clone3, &arguments, sizeof arguments), "clone3") == 0) {
    if (setsid() > 0 && setgid(group) == 0 && setuid(alice) == 0)
      execl("/bin/sleep", "sleep", "1000", nullptr);
    _exit(1);
  }
  EVENTUALLY_EQ(proc_status(pid, "Name"), "sleep");
  return pid;
}

TEST(executor_signal, a_process_that_has_taken_over_the_pid_gets_none) {
  const YarnContainer container("true");
  expect_ok(run(container.launch()));
  const pid_t stranger = reuse_pid(static_cast<pid_t>(container.pid()));
  expect_exit(signal_pid(stranger, SIGTERM), kGone);
  unlink(container.pid_file.c_str());
  EVENTUALLY_EQ(listed_ids(), Words{});
  expect_exit(signal_pid(stranger, SIGTERM), kGone);
  int status = 0;
  kill(stranger, SIGKILL);
  waitpid(stranger, &status, 0);
  EXPECT_EQ(WTERMSIG(status), SIGKILL);
}

// As Hadoop's executor leaves a container: a session of the user's, in none of Bobbin's cgroups.
Command hadoops_container(const Words& command, bool own_session = true) {
  return {command, "alice", [own_session] {
            must(own_session ? setsid() : setpgid(0, 0), "lead a group");
            setenv("CONTAINER_ID", yarn_id().c_str(), 1);
          }};
}

TEST(executor_switch, a_container_that_hadoops_executor_started_is_polled_and_signalled) {
  Process job = started(hadoops_container({kProbe, "trap"}));
  expect_ok(signal_pid(job.pid(), 0));
  expect_exit(signal_pid(job.pid(), SIGKILL, "bob"), kGone);
  expect_failure(signal_pid(job.pid(), SIGKILL, "root"), 255, {"root"});
  expect_ok(signal_pid(job.pid(), SIGTERM));
  expect_exit(job.finish(), 7);
  expect_exit(signal_pid(job.pid(), 0), kGone);
}

TEST(executor_switch, kill_reaches_what_term_left_of_such_a_container) {
  Process job = started(
      hadoops_container({"sh", "-c", "sh -c 'trap \"\" TERM; echo $$ ready; exec sleep 1000' & wait"}));
  const long survivor = std::stol(job.out());
  expect_ok(signal_pid(job.pid(), SIGTERM));
  expect_exit(job.finish(), 143);
  EXPECT(is_alive(survivor));
  expect_ok(signal_pid(job.pid(), SIGKILL));
  EVENTUALLY(!is_alive(survivor));
}

TEST(executor_switch, one_that_cleared_its_environment_is_known_by_the_executor_that_waits_for_it) {
  const std::string waiter = "setsid env -i sh -c 'echo $$ ready; exec /bin/sleep 1000' & wait $!";
  Process stock = started({{"sh", "-c", waiter, "1", kApplication, yarn_id()}, "alice"});
  expect_ok(signal_pid(std::stol(stock.out()), SIGTERM));
  expect_exit(stock.finish(), 143);
}

TEST(executor_switch, a_pid_that_leads_no_container_of_hadoops_gets_no_signal) {
  Process group_only = started(hadoops_container({kProbe, "trap"}, false));
  const YarnContainer container("CONTAINER_ID=" + yarn_id() +
                                " setsid sh -c 'echo $$ ready; exec sleep 1000' & wait");
  const Process launch = started(container.launch());
  const long within_bobbins = std::stol(launch.out());
  for (const long pid : {long{group_only.pid()}, within_bobbins}) {
    expect_exit(signal_pid(pid, 0), kGone);
    expect_exit(signal_pid(pid, SIGKILL), kGone);
    EXPECT(is_alive(pid));
  }
  expect_exit(signal_pid(1, 0), kGone);
}

TEST(executor_life, the_job_outlives_the_front_end_and_its_exit_code_is_written) {
  const Gate gate;
  const YarnContainer container(script_until(gate, 24));
  Process launch = started(container.launch());
  launch.signal(SIGKILL);
  launch.finish();
  expect_ok(signal_pid(container.pid(), 0));
  gate.open();
  EVENTUALLY_EQ(signal_pid(container.pid(), 0).status, kGone);
  EXPECT_EQ(container.exit_code(), "24");
}

TEST(executor_life, a_signal_to_the_nodemanagers_whole_unit_is_not_taken_for_the_jobs_end) {
  const Gate gate;
  const YarnContainer container(script_until(gate, 11));
  Process launch = started(container.launch());
  Process localizing = started(localizer({"/bin/sh", "-c", "rm *.tokens; " + script_until(gate, 12)}));
  for (const Process* call : {&launch, &localizing}) {
    for (const std::string name : {"TERM", "INT", "HUP"})
      expect_ok(run({{"sh", "-c", "kill -" + name + " " + std::to_string(call->pid())}}));
  }
  gate.open();
  expect_exit(launch.finish(), 11);
  expect_exit(localizing.finish(), 12);
}

TEST(executor_life, a_daemon_restart_is_invisible_to_a_waiting_launch_and_to_a_poll) {
  const Gate gate;
  const YarnContainer container(script_until(gate, 11));
  Process launch = started(container.launch());
  for (int round = 0; round < 5; ++round) {
    const long daemon = daemon_pid();
    kill(static_cast<pid_t>(daemon), SIGSTOP);
    Process poll(executor({"alice", "alice", "2", std::to_string(container.pid()), "0"}));
    kill_and_wait(daemon);
    expect_ok(poll.finish());
  }
  gate.open();
  const Outcome outcome = launch.finish();
  EXPECT_EQ(expect_exit(outcome, 11), "ready\n");
  EXPECT_EQ(outcome.err, "");
}

TEST(executor_life, a_poll_is_answered_even_when_no_daemon_can_start) {
  const Gate gate;
  const YarnContainer container(script_until(gate, 5));
  started(container.launch());
  configure("a line with no equals sign");
  expect_ok(signal_pid(container.pid(), 0));
  expect_failure(signal_pid(container.pid(), SIGTERM), 8, {kConfig});
  gate.open();
  EVENTUALLY_EQ(signal_pid(container.pid(), 0).status, kGone);
  EVENTUALLY_EQ(container.exit_code(), "5");
}

TEST(executor_life, the_record_stays_until_the_nodemanager_deletes_the_pid_file) {
  const YarnContainer kept("exit 2", 1);
  const YarnContainer done("exit 3", 2);
  expect_exit(run(kept.launch()), 2);
  expect_exit(run(done.launch()), 3);
  EXPECT_EQ(listed_ids(), Words{kept.id, done.id});
  unlink(done.pid_file.c_str());
  EVENTUALLY_EQ(listed_ids(), Words{kept.id});
  EXPECT(exists(done.work_dir + "/launch_container.sh"));
}

TEST(executor_life, a_pause_that_comes_before_the_launch_is_honoured) {
  const Gate gate;
  const YarnContainer container(script_until(gate, 6));
  plug_in("pause", container);
  Process launch(container.launch());
  const long pid = container.pid();
  EVENTUALLY_EQ(state_of(container.id), "PAUSED");
  EXPECT(is_really_frozen(container));
  expect_ok(signal_pid(pid, 0));
  gate.open();
  plug_in("resume", container);
  expect_exit(launch.finish(), 6);
}

TEST(executor_life, a_paused_job_that_is_sent_term_runs_its_handler) {
  const YarnContainer container(kTrap);
  Process launch = started(container.launch());
  plug_in("pause", container);
  expect_ok(signal_pid(container.pid(), SIGTERM));
  expect_exit(launch.finish(), 7);
}

void pause_and_kill_in(YarnContainer& container, const Words& cgroups) {
  Process launch = started(container.launch());
  const long runaway = std::stol(launch.out());
  for (const std::string& cgroup : cgroups) {
    const std::vector<long> held = processes_in(cgroup);
    EXPECT(std::count(held.begin(), held.end(), runaway) == 1);
    EXPECT(std::count(held.begin(), held.end(), container.pid()) == 1);
  }
  plug_in("pause", container);
  EXPECT(is_really_frozen(container));
  expect_ok(signal_pid(container.pid(), SIGKILL));
  expect_exit(launch.finish(), 137);
  EXPECT(!is_alive(runaway));
  container.delete_launch_files();
}

TEST(executor_cgroups, a_job_in_the_nodemanagers_is_paused_killed_whole_and_relaunched) {
  const YarnHierarchy hierarchy;
  for (const Words& controllers : {Words{"memory", "cpu"}, Words{"", "", "memory"}}) {
    YarnContainer container("setsid -f sh -c 'echo $$ ready; exec sleep 1000'; exec sleep 1000");
    Words cgroups;
    for (const std::string& controller : controllers) cgroups.push_back(hierarchy.add(container, controller));
    pause_and_kill_in(container, cgroups);
    pause_and_kill_in(container, cgroups);
    for (const std::string& cgroup : cgroups) {
      if (exists(cgroup)) remove_as_nodemanager(cgroup);
    }
  }
}

// Some kernels kill a process that is born in such a cgroup, or whose parent is in one.
TEST(executor_cgroups, a_job_starts_in_one_that_was_once_killed) {
  const YarnHierarchy hierarchy;
  YarnContainer container("grep ^0:: /proc/$$/cgroup");
  write_file(hierarchy.add(container, "") + "/cgroup.kill", "1");
  EXPECT_CONTAINS(expect_ok(run(container.launch())), YarnHierarchy::name() + "/" + container.id);
}

TEST(executor_cgroups, a_job_starts_after_the_helpers_own_was_once_killed) {
  daemon_pid();
  stop_daemon();
  write_file(unified_mount() + "/" + cgroup_parent() + "/monitors/cgroup.kill", "1");
  EXPECT_CONTAINS(expect_ok(run_job({"cat", "/proc/self/cgroup"}, {"--id", "job"})), "/containers/c-job\n");
}

TEST(executor_cgroups, the_nodemanagers_memory_limit_holds_and_a_kill_for_it_is_explained) {
  const YarnHierarchy hierarchy;
  YarnContainer container(std::string("exec ") + kProbe + " hog 128");
  const std::string cgroup = hierarchy.add(container, "memory");
  write_file(cgroup + (is_hybrid() ? "/memory.limit_in_bytes" : "/memory.max"), "32M");
  const std::string no_swap = cgroup + (is_hybrid() ? "/memory.swappiness" : "/memory.swap.max");
  if (exists(no_swap)) write_file(no_swap, "0");
  container.cgroups.replace(container.cgroups.find("cgroup.procs"), 12, "tasks");  // as before Hadoop 3.3
  expect_failure(run(container.launch()), 137, {"out of memory"});
}

TEST(executor_cgroups, the_nodemanager_may_remove_its_cgroups_while_the_daemon_is_down) {
  const YarnHierarchy hierarchy;
  const Gate gate;
  YarnContainer container(script_until(gate, 4));
  const Words cgroups = {hierarchy.add(container, ""), hierarchy.add(container, "memory")};
  started(container.launch());
  stop_daemon();
  gate.open();
  EVENTUALLY_EQ(container.exit_code(), "4");
  for (const std::string& cgroup : cgroups) {
    if (exists(cgroup)) remove_as_nodemanager(cgroup);
  }
  EXPECT(!daemon_is_running());
  expect_exit(signal_pid(container.pid(), 0), kGone);
  EXPECT_EQ(exit_status_of(container.id), 4);
  container.delete_launch_files();
  for (const char* controller : {"", "memory"}) hierarchy.add(container, controller);
  expect_exit(run(container.launch()), 4);
}

TEST(executor_cgroups, one_that_is_named_through_a_link_to_a_second_mount_is_joined) {
  const YarnHierarchy hierarchy;
  YarnContainer container("cat /proc/$$/cgroup");
  hierarchy.add(container, "memory");
  const std::string cgroup = "/" + YarnHierarchy::name() + "/" + container.id;
  daemon_pid();
  make_directory(scratch("second"));
  use_private_mounts();
  expect_ok(run({{"mount", "--bind", YarnHierarchy::mount_with("memory"), scratch("second")}}));
  must(symlink("second", scratch("link").c_str()), "symlink");
  container.cgroups = "cgroups=" + scratch("link") + cgroup + "/cgroup.procs";
  EXPECT_CONTAINS(expect_ok(run(container.launch())), ":" + cgroup + "\n");
}

TEST(executor_cgroups, one_that_the_service_account_did_not_make_is_refused) {
  const YarnHierarchy hierarchy;
  YarnContainer container("echo ran");
  const std::string roots = YarnHierarchy::mount_with("memory") + "/" + YarnHierarchy::name() + "/roots";
  make_directory(roots);
  container.cgroups = "cgroups=" + roots + "/cgroup.procs";
  expect_failure(run(container.launch()), 27, {roots, "does not own"});
}

}  // namespace
}  // namespace bobbin::test
