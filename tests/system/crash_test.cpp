// SIGKILL to the daemon or the helper, at any moment, loses no container and no exit status.
#include <unistd.h>
#include <csignal>
#include <random>

#include "tests/system/harness/node.h"

namespace bobbin::test {
namespace {

void kill_daemon_and_helper() {
  const long helper = helper_pid();
  const long daemon = daemon_pid();
  kill(static_cast<pid_t>(daemon), SIGSTOP);  // Or it would start another helper.
  kill_and_wait(helper);
  kill_and_wait(daemon);
}

TEST(crash, a_job_that_ends_while_daemon_and_helper_are_dead_has_its_status_recorded) {
  for (const char* level : {"hadoop", "standard"}) {
    const Gate gate(level);
    start(level, {"/bin/sh", "-c", "flock -s " + gate.path() + " echo last words; exit 17"},
          {"--isolation", level});
    const long monitor = status_of(level)["monitor_pid"].number();
    kill_daemon_and_helper();
    gate.open();
    EVENTUALLY(!is_alive(monitor));
    EXPECT_EQ(stdout_of(level), "last words\n");
    EXPECT(!daemon_is_running());
    EXPECT_EQ(exit_status_of(level), 17);
    EXPECT(!exists(cgroup_of(level)));
  }
}

TEST(crash, a_dead_helper_is_replaced_and_the_new_one_knows_the_containers) {
  start_probe("job", {"trap"}, {"--opportunistic"});
  const long daemon = daemon_pid();
  for (const char* verb : {"pause", "resume", "kill"}) {
    kill_and_wait(helper_pid());
    expect_ok(cli({verb, "job"}));
  }
  EXPECT_EQ(exit_status_of("job"), 7);
  EXPECT_EQ(daemon_pid(), daemon);
}

TEST(crash, a_waiting_client_reconnects) {
  const Gate gate;
  start_probe("job", {"gate", gate.path(), "11"});
  Process waiter({{"bobbin", "wait", "job"}});
  Process owner({{"bobbin", "wait", "job"}, "alice"});
  Process follower({{"bobbin", "logs", "-f", "job"}});
  follower.wait_for_output("ready\n");
  for (const Process* client : {&waiter, &owner}) {
    EVENTUALLY(contains(run({{"ls", "-l", proc(client->pid(), "fd")}}).out, "socket:") &&
               proc_status(client->pid(), "State")[0] == 'S');
  }
  kill_daemon_and_helper();
  gate.open();
  expect_exit(waiter.finish(), 11);
  expect_exit(owner.finish(), 11);
  EXPECT_EQ(expect_ok(follower.finish()), "ready\n");
}

TEST(crash, a_kill_that_had_begun_is_finished) {
  configure_bobbin(in_vm() ? "kill.grace.ms=5000" : "kill.grace.ms=1000");
  start_probe("job", {"trap", "stubborn"});
  {
    const Process killer({{"bobbin", "kill", "job"}});
    EVENTUALLY(contains(stdout_of("job"), "caught 15"));
  }
  kill_daemon_and_helper();
  EXPECT_EQ(exit_status_of("job"), 128 + SIGKILL);
}

TEST(crash, a_container_whose_monitor_is_killed_is_not_left_running_unseen) {
  start_probe("job", {"idle"}, {"--isolation", "hadoop"});
  const Json status = status_of("job");
  kill_and_wait(status["monitor_pid"].number());
  cli({"kill", "job"});
  EVENTUALLY_EQ(state_of("job"), "COMPLETE");
  EXPECT(!is_alive(status["pid"].number()));
  EXPECT_NE(status_of("job")["exit_status"].number(), 0);
}

// Kills the daemon, the helper or both, a seeded moment after an action has begun.
class Storm {
 public:
  explicit Storm(unsigned seed) : note_("seed " + std::to_string(seed)), random_(seed) {}

  // `begin` starts the action. The delay is spread over orders of magnitude, since the steps that it should
  // fall between take microseconds on one machine and tens of milliseconds on another.
  template <typename Begin>
  void strike(Begin begin) {
    const auto helper = static_cast<pid_t>(helper_pid());
    const auto daemon = static_cast<pid_t>(daemon_pid());
    const unsigned scale = (in_vm() ? 8000U : 400U) << (random_() % 7);
    const unsigned victims = 1 + random_() % 3;
    begin();
    usleep(random_() % scale);
    if ((victims & 1U) != 0) kill(helper, SIGKILL);
    if ((victims & 2U) != 0) kill(daemon, SIGKILL);
    EVENTUALLY(!is_alive((victims & 2U) != 0 ? daemon : helper));
  }

  // Strikes while these commands run, and returns how each ended.
  std::vector<Outcome> strike_during(const std::vector<Command>& commands) {
    std::vector<Process> clients;
    strike([&] {
      for (const Command& command : commands) clients.emplace_back(command);
    });
    std::vector<Outcome> outcomes;
    outcomes.reserve(clients.size());
    for (Process& client : clients) outcomes.push_back(client.finish());
    return outcomes;
  }

 private:
  Note note_;
  std::mt19937 random_;
};

// Jobs that each sign a ledger when they start, and end with a status of their own.
class Jobs {
 public:
  Jobs() { write_file(scratch("ledger"), "", 0666); }

  Command next(const Gate& gate, const Words& options) {
    const std::string id = "job" + std::to_string(ids_.size());
    const Words own = {
        "--id", id, "--memory", "64M", "--isolation", ids_.size() % 2 == 0 ? "standard" : "hadoop"};
    ids_.push_back(id);
    return job({kProbe, "sign", gate.path(), std::to_string(status(id)), scratch("ledger"), id},
               own + options);
  }

  [[nodiscard]] const Words& ids() const { return ids_; }
  static int status(const std::string& id) { return 1 + std::stoi(id.substr(3)) % 100; }

  void expect_each_ran_once() const { EXPECT_EQ(sorted(split(read_file(scratch("ledger")))), sorted(ids_)); }

  void expect_each_status_kept() const {
    for (const std::string& id : ids_) {
      const Note note(id);
      EXPECT_EQ(exit_status_of(id), status(id));
      EXPECT(!exists(cgroup_of(id)));
    }
    expect_each_ran_once();
  }

 private:
  Words ids_;
};

void storm_detached_launches(unsigned seed, int rounds) {
  configure_bobbin("capacity.memory=64G");  // Every job is to run at once, whatever this machine has.
  Storm storm(seed);
  Jobs jobs;
  const Gate gate;
  for (int round = 0; round < rounds; ++round) {
    for (const Outcome& outcome : storm.strike_during({jobs.next(gate, {"-d"}), jobs.next(gate, {"-d"})}))
      expect_ok(outcome);
  }
  for (const std::string& id : jobs.ids()) EXPECT_EQ(state_of(id), "RUNNING");
  gate.open();
  jobs.expect_each_status_kept();
}

// These jobs end at once, so the blow falls anywhere from launch to removal.
void storm_foreground_runs(unsigned seed, int rounds) {
  Storm storm(seed);
  Jobs jobs;
  const Gate gate;
  gate.open();
  for (int round = 0; round < rounds; ++round) {
    const Outcome outcome = storm.strike_during({jobs.next(gate, {})}).front();
    EXPECT_EQ(expect_exit(outcome, Jobs::status(jobs.ids().back())), "ready\n");
  }
  jobs.expect_each_ran_once();
  EVENTUALLY_EQ(listed_ids(), Words{});
}

void storm_pauses(unsigned seed, int rounds) {
  Storm storm(seed);
  Jobs jobs;
  const Gate gate;
  expect_ok(run(jobs.next(gate, {"-d", "--opportunistic"})));
  const std::string id = jobs.ids().front();
  for (int round = 0; round < 2 * rounds; ++round) {
    const bool pause = round % 2 == 0;
    expect_ok(storm.strike_during({{{"bobbin", pause ? "pause" : "resume", id}}}).front());
    EXPECT_EQ(state_of(id), pause ? "PAUSED" : "RUNNING");
    EXPECT_EQ(is_frozen(id), pause);
  }
  gate.open();
  jobs.expect_each_status_kept();
}

void storm_exits(unsigned seed, int rounds) {
  Storm storm(seed);
  Jobs jobs;
  for (int round = 0; round < rounds; ++round) {
    const Gate gate("gate" + std::to_string(round));
    for (int i = 0; i < 2; ++i) expect_ok(run(jobs.next(gate, {"-d"})));
    storm.strike([&] { gate.open(); });
  }
  jobs.expect_each_status_kept();
}

int rounds() { return in_vm() ? 8 : 40; }

TEST(crash, storm_during_launches_runs_each_job_once) { storm_detached_launches(1, rounds()); }
TEST(crash, storm_during_foreground_runs_loses_no_status) { storm_foreground_runs(2, rounds()); }
TEST(crash, storm_during_pauses_leaves_state_and_kernel_agreed) { storm_pauses(3, rounds() / 2); }
TEST(crash, storm_during_exits_loses_no_status) { storm_exits(4, rounds()); }

SOAK_TEST(crash, long_storm_during_launches) { storm_detached_launches(11, 10 * rounds()); }
SOAK_TEST(crash, long_storm_during_foreground_runs) { storm_foreground_runs(12, 25 * rounds()); }
SOAK_TEST(crash, long_storm_during_pauses) { storm_pauses(13, 10 * rounds()); }
SOAK_TEST(crash, long_storm_during_exits) { storm_exits(14, 10 * rounds()); }

}  // namespace
}  // namespace bobbin::test
