// Starting and stopping the daemon.
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <cstdlib>

#include <csignal>

#include "tests/system/harness/node.h"

namespace bobbin::test {
namespace {

// Every live bobbind of this node. Other nodes' have the same path, but are other files.
Words daemons() {
  const struct stat program = stat_of(std::string(kPrefix) + "/bin/bobbind");
  Words pids = list_directory("/proc");
  std::erase_if(pids, [&](const std::string& pid) {
    struct stat running = {};
    return stat(("/proc/" + pid + "/exe").c_str(), &running) != 0 || running.st_ino != program.st_ino ||
           running.st_dev != program.st_dev;
  });
  return pids;
}

TEST(daemon, status_tells_whether_it_runs_and_does_not_start_it) {
  const long daemon = daemon_pid();
  const long helper = helper_pid();
  EXPECT(Json::parse(expect_ok(cli({"daemon", "status", "--json"})))["running"].flag());
  stop_daemon();
  EXPECT(!is_alive(daemon));
  EVENTUALLY(!is_alive(helper));
  EXPECT(!Json::parse(expect_exit(cli({"daemon", "status", "--json"}), 3))["running"].flag());
  stop_daemon();
  EVENTUALLY_EQ(daemons(), Words{});
}

TEST(daemon, starts_on_demand_and_never_as_root) {
  for (const char* caller : {"root", kServiceUser}) {
    stop_daemon();
    expect_ok(cli({"run", "--user", "alice", "--", "true"}, caller));
    EXPECT(daemon_is_running());
    const std::string status = read_file(proc(daemon_pid(), "status"));
    EXPECT_EQ(field(status, "Uid"), all_four(uid_of(kServiceUser)));
    EXPECT_EQ(field(status, "Gid"), all_four(gid_of(kServiceUser)));
    EXPECT_LACKS(" " + field(status, "Groups") + " ", " 0 ");
    EXPECT_EQ(field(status, "CapPrm"), "0000000000000000");
  }
}

TEST(daemon, does_not_run_as_root_even_when_root_runs_it_by_hand) {
  stop_daemon();
  const Process by_hand({{"bobbind"}});
  EVENTUALLY(!is_alive(by_hand.pid()) || daemon_is_running());
  for (const std::string& pid : daemons())
    EXPECT_EQ(proc_status(std::stol(pid), "Uid"), all_four(uid_of(kServiceUser)));
  EXPECT_EQ(expect_ok(run({{"find", state_path("daemon"), state_path("run"), "-user", "root"}})), "");
}

TEST(daemon, the_monitor_runs_as_the_service_account) {
  start_probe("job", {"idle"});
  const long monitor = status_of("job")["monitor_pid"].number();
  EVENTUALLY_EQ(proc_status(monitor, "Uid"), all_four(uid_of(kServiceUser)));
  EXPECT_EQ(proc_status(monitor, "CapPrm"), "0000000000000000");
}

void pollute() {
  setenv("CALLERS_SECRET", "1", 1);
  must(dup2(open_path(scratch("callers-file"), O_WRONLY | O_CREAT).get(), 77), "dup2");
  must(chdir(scratch("").c_str()), "chdir");
  umask(0);
}

TEST(daemon, inherits_nothing_from_the_client_that_started_it) {
  for (const char* caller : {"root", kServiceUser}) {
    stop_daemon();
    expect_ok(run({{"bobbin", "ps"}, caller, pollute}));
    for (const long pid : {daemon_pid(), helper_pid()}) {
      EXPECT_LACKS(read_file(proc(pid, "environ")), "CALLERS_SECRET");
      const std::string links = run({{"ls", "-l", proc(pid, "fd"), proc(pid, "cwd")}}).out;
      for (const char* callers : {"scratch", "memfd:capture"}) EXPECT_LACKS(links, callers);
      EXPECT_NE(getsid(static_cast<pid_t>(pid)), getsid(0));
    }
    EXPECT_EQ(proc_status(daemon_pid(), "Umask"), "0077");
  }
}

TEST(daemon, a_client_with_small_soft_limits_does_not_pass_them_to_jobs) {
  stop_daemon();
  expect_ok(run({{"sh", "-c", "ulimit -Sn 32; ulimit -Sf 2000; exec bobbin daemon start"}}));
  const Words limits = split(expect_ok(run_shell("ulimit -Sn; ulimit -Sf")));
  EXPECT_GE(std::stol(limits.at(0)), 1024);
  EXPECT_EQ(limits.at(1), "unlimited");
}

TEST(daemon, many_clients_at_once_start_one_daemon) {
  stop_daemon();
  expect_ok(cli({"daemon", "start"}));
  const size_t processes_of_one = daemons().size();
  kill_and_wait(daemon_pid());  // Leaves a stale socket behind.
  std::vector<Process> clients;
  Words ids;
  for (int i = 10; i < 26; ++i) {
    ids.push_back("job" + std::to_string(i));
    clients.emplace_back(
        Command{job({"true"}, {"-d", "--id", ids.back()}).arguments, i % 2 == 0 ? "root" : kServiceUser});
  }
  for (Process& client : clients) expect_ok(client.finish());
  EXPECT_EQ(listed_ids(), ids);
  EVENTUALLY_EQ(daemons().size(), processes_of_one);
}

TEST(daemon, a_second_one_leaves_the_first_alone) {
  const long first = daemon_pid();
  run({{"bobbind"}, kServiceUser});
  EXPECT_EQ(daemon_pid(), first);
  expect_ok(run_job({"true"}));
}

TEST(daemon, a_caller_that_cannot_start_a_setuid_program_is_told_why) {
  stop_daemon();
  const auto confine = [] { must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl"); };
  expect_refusal(run({job({"true"}).arguments, kServiceUser, confine}), {"no_new_privs"});
  expect_ok(run_job({"true"}));
}

TEST(daemon, containers_outlive_a_stop) {
  const Gate gate;
  start_probe("job", {"gate", gate.path(), "8"}, {"--memory", "64M", "--opportunistic"});
  const Json before = status_of("job");
  stop_daemon();
  EXPECT(is_alive(before["pid"].number()));
  const Json after = status_of("job");
  for (const char* key : {"state", "pid", "user", "command", "limits", "execution_type", "cgroup"}) {
    EXPECT_EQ(after[key].dump(), before[key].dump());
  }
  gate.open();
  EXPECT_EQ(exit_status_of("job"), 8);
}

// systemd stops a unit by killing everything in its cgroup.
TEST(daemon, jobs_and_monitors_survive_the_end_of_the_unit_that_started_them) {
  stop_daemon();
  const std::string unit = unified_mount() + "/" + cgroup_parent() + ".unit";
  if (!exists(unit)) make_directory(unit);
  const Gate gate;
  const auto join_unit = [&] { write_file(unit + "/cgroup.procs", "0"); };
  expect_ok(run(
      {job({kProbe, "gate", gate.path(), "8"}, {"-d", "--id", "job"}).arguments, kServiceUser, join_unit}));
  const long daemon = daemon_pid();
  write_file(unit + "/cgroup.kill", "1");
  EVENTUALLY_EQ(processes_in(unit).size(), 0);
  if (is_alive(daemon)) kill_and_wait(daemon);
  must(rmdir(unit.c_str()), "rmdir " + unit);
  EXPECT_EQ(state_of("job"), "RUNNING");
  gate.open();
  EXPECT_EQ(exit_status_of("job"), 8);
}

TEST(daemon, jobs_and_monitors_are_outside_its_cgroup_in_every_hierarchy_that_has_limits) {
  start_probe("job", {"idle"});
  const Json status = status_of("job");
  const auto is_in = [](const std::string& cgroup, long pid) {
    return contains("\n" + read_file(cgroup + "/cgroup.procs"), "\n" + std::to_string(pid) + "\n");
  };
  for (const char* controller : {"", "memory", "cpu", "pids"}) {
    const Note note(std::string("controller ") + controller);
    const std::string monitors = cgroup_of("job", controller) + "/../../monitors";
    EXPECT(is_in(cgroup_of("job", controller), status["pid"].number()));
    EXPECT(is_in(monitors, status["monitor_pid"].number()));
    EXPECT(!is_in(monitors, daemon_pid()));
  }
}

TEST(daemon, one_whose_lock_and_sockets_are_deleted_makes_way_for_the_next) {
  start("job", {"sleep", "infinity"});
  const long first = daemon_pid();
  expect_ok(run({{"sh", "-c", "rm " + state_path("run/*.sock") + " " + state_path("daemon/bobbind.lock")}}));
  EVENTUALLY(cli({"daemon", "start"}).status == 0);
  EXPECT(!is_alive(first));
  EXPECT_EQ(state_of("job"), "RUNNING");
}

TEST(daemon, a_client_says_so_if_a_signal_has_stopped_it) {
  const auto daemon = static_cast<pid_t>(daemon_pid());
  must(kill(daemon, SIGSTOP), "stop the daemon");
  Process client({{"sh", "-c", "exec bobbin ps 2>&1"}});
  client.wait_for_output("a signal has stopped");
  must(kill(daemon, SIGCONT), "continue the daemon");
  expect_ok(client.finish());
}

}  // namespace
}  // namespace bobbin::test
