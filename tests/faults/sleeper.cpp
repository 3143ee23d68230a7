#include "tests/faults/sleeper.h"

#include <unistd.h>

#include <csignal>

namespace bobbin::test {
namespace {

std::optional<long> look_for_sleeper(const std::string& id) {
  const Outcome asked = cli({"status", id, "--json"});
  if (asked.status != 0) return 0;
  const Json status = Json::parse(asked.out);
  if (status["state"].text() == "COMPLETE") return 0;
  if (status["state"].text() != "RUNNING") return std::nullopt;
  for (const long pid : processes_in(status["cgroup"].text())) {
    if (proc_status(pid, "Name") == "sleep" && proc_status(pid, "State")[0] == 'S') return pid;
  }
  return std::nullopt;
}

// Only the death of the init, which takes the job with it, can be too late to keep the job from running.
// At Hadoop's level it is the init's fork that copies the logs, and the job then has no reader.
void expect_no_launch(const Trial& trial, const Outcome& started) {
  const Note note("run's " + show(started.status) + " " + started.err);
  EXPECT(trial.has_struck());
  const bool listed = !listed_ids().empty();
  const int status = listed ? exit_status_of("job") : started.status;
  if (trial.has_killed("bobbin-init") && (status == 128 + SIGKILL || status == 128 + SIGPIPE)) return;
  EXPECT(stdout_of("job").empty() && !exists(scratch("ran")));
  EXPECT(status == 125 || status == 126 || status == 155);
  EXPECT_NE(listed ? status_of("job")["diagnostics"].text() : started.err, "");
}

}  // namespace

Command sleeper(const Words& options) {
  return job({"/bin/sh", "-c", kSleeperScript},
             Words{"-d", "--id", "job", "--opportunistic", "--memory", "64M", "--cpus", "1", "--pids", "50"} +
                 options);
}

long await_sleeper(const std::string& id) {
  std::optional<long> pid;
  EVENTUALLY((pid = look_for_sleeper(id)).has_value());
  return pid.value_or(0);
}

long start_sleeper(const Words& options) {
  expect_ok(run(sleeper(options)));
  const long pid = await_sleeper();
  EXPECT_NE(pid, 0);
  return pid;
}

Words as_alice() {
  return {"Uid " + all_four(uid_of("alice")), "Gid " + all_four(gid_of("alice")), "CapPrm 0000000000000000"};
}

Words as_isolated_alice() {
  return as_alice() + Words{"NoNewPrivs 1", "Seccomp 2",   "CapBnd 0000000000000000",
                            "ns/pid own",   "ns/mnt own",  "ns/ipc own",
                            "ns/uts own",   "pids.max 50", "oom_score_adj 1000"};
}

void expect_confined(Trial& trial, long pid, const Words& wanted, const std::string& id) {
  trial.expect_same("the job", confinement_of(pid, status_of(id)["cgroup"].text()) + descriptors_of(pid),
                    wanted);
}

void end_sleeper(long pid, bool lost_its_copier) {
  must(kill(static_cast<pid_t>(pid), SIGUSR1), "end the job");
  EXPECT_EQ(exit_status_of("job"), kSleepersStatus);
  if (lost_its_copier && stdout_of("job").empty()) return;
  // If it is the write to the log that fails, the log says so.
  if (const std::string output = stdout_of("job");
      output != "\nbobbin: up to 4 bytes could not be written here\n")
    EXPECT_EQ(output, "ran\n");
}

void remove_job(const std::string& id) {
  const Outcome removed = cli({"rm", "-f", id});
  if (removed.status != 0 && cli({"status", id}).status == 0) expect_ok(removed);
}

void play_launch(Trial& trial, const Words& options, const Words& wanted) {
  unlink(scratch("ran").c_str());
  trial.arm();
  const Outcome started = run(sleeper(options));
  await_sleeper();
  trial.disarm();
  if (const long pid = await_sleeper(); pid != 0) {
    expect_ok(started);
    expect_confined(trial, pid, wanted);
    end_sleeper(pid, trial.has_killed("bobbin-init"));
  } else {
    expect_no_launch(trial, started);
  }
  remove_job();
}

}  // namespace bobbin::test
