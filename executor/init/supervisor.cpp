#include "executor/init/supervisor.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

#include "common/process.h"
#include "common/start_signal.h"
#include "executor/job/leftovers.h"

namespace bobbin::init {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kGroupPollMs = 20;

class Supervisor {
 public:
  // The kernel drops a signal to PID 1 that would take its default action, but keeps one that is blocked.
  explicit Supervisor(Job& job) : job_(job) {
    sigfillset(&all_);
    signals_ = Fd(signalfd(-1, &all_, 0));
  }

  // A TERM goes to a whole process group, and often the leader is a shell that dies at once while the real
  // program is still running its handler.
  int run() {
    while (!status_) wait_for_event(-1);
    if (job_.linger_ms == 0) has_children_ = false;
    while (has_children_ && Clock::now() < linger_until_ && killpg(job_.pid, 0) == 0)
      wait_for_event(kGroupPollMs);
    wait_for_children(kLeftoversFinishWithin);
    if (has_children_) kill(getpid() == 1 ? -1 : -job_.pid, SIGTERM);
    wait_for_children(kLeftoversGrace);
    job_.logs.copy();
    // Output that was lost without a word must not pass for a result.
    return status_ == 0 && job_.logs.has_untold_loss() ? kStatusBobbinFailed : status_.value_or(0);
  }

 private:
  void wait_for_children(std::chrono::milliseconds patience) {
    for (const auto end = Clock::now() + patience; has_children_ && Clock::now() < end;)
      wait_for_event(kGroupPollMs);
  }

  void wait_for_event(int timeout_ms) {
    const auto [output, errors] = job_.logs.pipes();
    std::array<pollfd, 3> watched{{{signals_.get(), POLLIN, 0}, {output, POLLIN, 0}, {errors, POLLIN, 0}}};
    poll(watched.data(), watched.size(), signals_ ? timeout_ms : kGroupPollMs);
    job_.logs.copy();
    constexpr timespec kAtOnce{};
    for (int number = 0; (number = sigtimedwait(&all_, nullptr, &kAtOnce)) > 0;) forward(number);
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
      if (ended == job_.pid && !status_) status_ = shell_status(status);
    }
    has_children_ = ended == 0;
  }

  void forward(int number) {
    if (number == SIGTERM) linger_until_ = Clock::now() + std::chrono::milliseconds(job_.linger_ms);
    if (number != SIGCHLD) killpg(job_.pid, number);
  }

  Job& job_;
  sigset_t all_{};
  Fd signals_;  // only to wake up
  std::optional<int> status_;
  bool has_children_ = true;
  Clock::time_point linger_until_;
};

}  // namespace

int supervise(Job& job) { return Supervisor(job).run(); }

}  // namespace bobbin::init
