// Many pauses and resumes of a forking, multi-threaded job, with kills and crashes among them.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <random>

#include "tests/system/harness/scheduling.h"
#include "tests/system/harness/varlink.h"

namespace bobbin::test {
namespace {

constexpr unsigned kSeed = 4;
constexpr unsigned kCyclesPerMishap = 20;
constexpr unsigned kLongestHeadStartMicroseconds = 3000;

class Cycler {
 public:
  void run(int cycles) {
    start_job();
    for (int cycle = 1; cycle <= cycles; ++cycle) {
      const Note note("cycle " + std::to_string(cycle));
      one_in(10) ? preempt() : pause_and_resume();
      if (one_in(kCyclesPerMishap)) suffer_mishap();
    }
    expect_progress();
    gate_.open();
    EXPECT_EQ(exit_status_of("job"), 0);
    std::printf("     %d cycles, %d kills, %d daemon crashes, %d helper crashes\n", cycles, kills_,
                daemon_crashes_, helper_crashes_);
    (void)std::fflush(stdout);
    EXPECT(kills_ > 0 && daemon_crashes_ > 0 && helper_crashes_ > 0);
  }

 private:
  bool one_in(unsigned count) { return random_() % count == 0; }

  void start_job() {
    start("job", {kLoad, "churn", gate_.path()},
          opportunistic("64", "256M") + Words{"--isolation", one_in(2) ? "hadoop" : "standard"});
    expect_progress();
  }

  std::string ask(const std::string& method, const std::string& id = "job") {
    return daemon_.call(method, id_parameter(id))["container"]["state"].text();
  }

  static bool is_told_to_freeze() { return read_file(cgroup_of("job") + "/cgroup.freeze") == "1\n"; }
  static long output_size() { return stat_of(state_path("logs/job/stdout")).st_size; }

  static void expect_progress() {
    const long before = output_size();
    EVENTUALLY(output_size() > before);
  }

  void pause_and_resume() {
    EXPECT_EQ(ask("Pause"), "PAUSED");
    EXPECT(is_told_to_freeze());
    const long at_pause = output_size();
    EXPECT_EQ(ask("Status"), "PAUSED");
    EXPECT_EQ(output_size(), at_pause);
    EXPECT_EQ(ask("Resume"), "RUNNING");
    EXPECT(!is_told_to_freeze());
    if (one_in(4)) expect_progress();
  }

  void preempt() {
    daemon_.call("Run", run_parameters("urgent", "alice", {kProbe, "idle"}, R"("limits":{"cpus":1})"));
    EXPECT_EQ(ask("Status"), "PAUSED");
    EXPECT(is_told_to_freeze());
    ask("Kill", "urgent");
    ask("Remove", "urgent");
    EVENTUALLY_EQ(ask("Status"), "RUNNING");
    expect_progress();
  }

  // Each strikes while a pause or a resume is under way.
  void suffer_mishap() {
    const unsigned kind = mishaps_++ % 3;
    const long victim = kind == 0 ? daemon_pid() : helper_pid();
    const bool resuming = one_in(2);
    if (resuming) EXPECT_EQ(ask("Pause"), "PAUSED");
    const Varlink other;
    other.send(resuming ? "Resume" : "Pause", id_parameter("job"));
    usleep(random_() % kLongestHeadStartMicroseconds);
    if (kind == 2) return kill_job();
    ++(kind == 0 ? daemon_crashes_ : helper_crashes_);
    kill_and_wait(victim);
    daemon_ = connected();
    expect_agreement_and_resume();
  }

  void kill_job() {
    ++kills_;
    const bool force = one_in(2);
    const Json ended = daemon_.call("Kill", force ? R"({"id":"job","force":true})" : id_parameter("job"));
    const long status = ended["container"]["exit_status"].number();
    EXPECT(status == 128 + SIGKILL || (!force && status == 128 + SIGTERM));
    EXPECT(!exists(cgroup_of("job")));
    ask("Remove");
    start_job();
  }

  // Either outcome will do, so long as the daemon and the kernel tell of the same one.
  void expect_agreement_and_resume() {
    EVENTUALLY_EQ(ask("Status"), is_told_to_freeze() ? "PAUSED" : "RUNNING");
    EXPECT_EQ(ask("Resume"), "RUNNING");
    expect_progress();
  }

  static Varlink connected() {
    daemon_pid();
    return Varlink();
  }

  Gate gate_;
  Varlink daemon_ = connected();
  std::minstd_rand random_{kSeed};  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat.
  unsigned mishaps_ = 0;
  int kills_ = 0;
  int daemon_crashes_ = 0;
  int helper_crashes_ = 0;
};

// The job asks for the whole node, so that any other preempts it, and for so much that it is never throttled.
void cycle(int count) {
  configure_bobbin("capacity.cpus=64");
  Cycler().run(count);
}

TEST(cycles, hundreds_leave_nothing_frozen_by_mistake) { cycle(in_vm() ? 100 : 300); }

SOAK_TEST(cycles, ten_thousand_leave_nothing_frozen_by_mistake) { cycle(10'000); }

}  // namespace
}  // namespace bobbin::test
