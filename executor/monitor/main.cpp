// bobbin-monitor ID PID UID PID_FILE ENGINE_CGROUPS RESTORER: the parent of one container, run as the service
// account. It needs neither the daemon nor the helper to record how the job ended, and to leave its cgroup
// empty. A Docker container is the engine's child instead, and its init tells the monitor the status. A
// restored one is CRIU's child until that ends, and has started if and only if CRIU succeeds.
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "cgroups/cgroup.h"
#include "common/clock.h"
#include "common/packets.h"
#include "common/process.h"
#include "common/start_signal.h"
#include "executor/confine/programs.h"
#include "executor/job/leftovers.h"

namespace bobbin::monitor {
namespace {

enum Descriptor : uint8_t { kStatusFile = 3, kLifeline, kStartSignal, kCgroupKill, kCgroupEvents };

constexpr int kStatusPidFile = 26;  // Hadoop's
constexpr int kEmptyPollMs = 2;     // the kernel spaces out notifications of cgroup.events by 10 ms
constexpr int kLeftoversPollMs = 10;
constexpr int kEnginePatienceMs = 60'000;

// As the NodeManager expects: decimal, no newline, mode 0700, and never seen half-written.
Result<> publish(const std::string& path, int value) {
  const std::string draft = path + ".tmp";
  const Fd file = TRY(open_path(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0700));
  TRY(context(write_all(file.get(), text(value)), draft));
  return check(std::rename(draft.c_str(), path.c_str()), "rename ", draft);
}

class Monitor {
 public:
  Monitor(pid_t job, std::string uid, std::string pid_file, std::string engine_cgroups, pid_t restorer)
      : job_(job),
        restorer_(restorer),
        restored_(restorer != 0),
        uid_(std::move(uid)),
        pid_file_(std::move(pid_file)),
        engine_cgroups_(std::move(engine_cgroups)) {
    if (in_docker()) children_ = open_pidfd(job_).value_or(Fd());
    if (!children_) status_ = kStatusLost;
  }

  void run() {
    confined_ = confine::as_monitor(pid_file_);
    while (!status_ || start_signal_ || restorer_ != 0) wait_for_event();
    // Only a job without a PID namespace leaves any. The daemon sends their TERM, which this account may not.
    if (launched_ && !failure_status_ && !in_docker() && !empties_within(kLeftoversFinishWithin) &&
        record("left"))
      empties_within(pid_file_.empty() ? kLeftoversGrace * 2 : kLongestNodeManagerGrace);
    if (!in_docker()) empty_cgroup();
    // A job that took its init's place has told only the engine how it ended.
    if (!launched_ || (in_docker() && !reporting_ && !failure_status_ && !hear_from_engine())) return;
    const int status = failure_status_.value_or(status_.value_or(kStatusLost));
    if (!pid_file_.empty()) (void)publish(pid_file_ + ".exitcode", status);
    (void)record(text("exited ", status, " ", now_ms()));
  }

 private:
  bool in_docker() const { return !engine_cgroups_.empty(); }
  static Result<> record(std::string_view line) { return write_all(kStatusFile, text(line, "\n")); }
  static void kill_cgroup() { (void)write_all(kCgroupKill, "1"); }

  // With no events asked for, a pipe reports only that its writer has gone, and /dev/null nothing at all.
  void wait_for_event() {
    std::array<pollfd, 3> watched{
        {{start_signal_.get(), POLLIN, 0}, {lifeline_.get(), 0, 0}, {children_.get(), POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), -1) <= 0) return;
    if (watched[0].revents != 0) hear_from_init();
    if (watched[1].revents != 0) {
      lifeline_.close();
      if (!launched_ && !failure_status_) allow_start();
      kill_cgroup();
    }
    if (watched[2].revents != 0 && !in_docker()) reap();
    if (watched[2].revents != 0 && in_docker()) {
      children_.close();
      status_ = status_.value_or(kStatusKilled);
    }
  }

  void hear_from_init() {
    std::array<char, 4200> buffer;
    const auto heard = receive_despite_reset(start_signal_, buffer);
    if (heard && heard->bytes == kReady && !launched_) return allow_start();
    if (heard && heard->bytes == kStarted && in_docker() && launched_ && !std::exchange(reporting_, true))
      return void(record("started"));
    if (reporting_) {
      if (heard && heard->bytes.starts_with(kExited))
        status_ = parse_number<uint8_t>(heard->bytes.substr(kExited.size())).value_or(kStatusKilled);
    } else if (heard && heard->bytes.starts_with("failed ")) {
      note_failure(heard->bytes);
    } else if (launched_ && !restored_) {
      (void)record("started");
    }
    start_signal_.close();
  }

  bool hear_from_engine() {
    std::array<char, 16> said{};
    pollfd engine{STDIN_FILENO, POLLIN, 0};
    const ssize_t size =
        poll(&engine, 1, kEnginePatienceMs) > 0 ? read(STDIN_FILENO, said.data(), said.size()) : 0;
    status_ = parse_number<uint8_t>(trim({said.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))}));
    return status_.has_value();
  }

  // The job's user can make the init say anything, so its words must not become a line of their own.
  void note_failure(std::string_view report) {
    const auto words = split(report, ' ');
    failure_status_ =
        (words.size() > 1 ? parse_number<uint8_t>(words[1]) : std::nullopt).value_or(kStatusBobbinFailed);
    const size_t message = report.find(' ', report.find(' ') + 1);
    (void)record(text("failed ", *failure_status_, " ",
                      printable(report.substr(std::min(message + 1, report.size()), 2000))));
  }

  // Unless it says "go", the monitor closes the socket, and the init ends without running the job.
  void allow_start() {
    pollfd client{lifeline_.get(), 0, 0};
    if (!lifeline_ || poll(&client, 1, 0) > 0) {
      note_failure(text("failed ", kStatusKilled, " its client went before it started"));
    } else if (!confined_) {
      note_failure(text("failed ", kStatusBobbinFailed, " confine the monitor: ", confined_.error().message));
    } else if (const auto published = publish_pid(); !published) {
      note_failure(text("failed ", kStatusPidFile, " write the pid file: ", published.error().message));
    } else {
      launched_ = record(text(in_docker() ? text("cgroups ", engine_cgroups_, "\n") : "", "launched ", job_,
                              " ", uid_, " ", getpid()))
                      .has_value();
    }
    if (!launched_ || !send_bytes(start_signal_, kGo)) start_signal_.close();
  }

  Result<> publish_pid() const {
    if (pid_file_.empty()) return {};
    unlink((pid_file_ + ".exitcode").c_str());  // a relaunch finds the last one still there
    return publish(pid_file_, job_);
  }

  void reap() {
    signalfd_siginfo ignored{};
    if (read(children_.get(), &ignored, sizeof ignored) < 0 && errno != EAGAIN) return;
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == job_ && !status_) status_ = shell_status(status);
      if (ended == restorer_) hear_from_restorer(shell_status(status));
    }
  }

  void hear_from_restorer(int status) {
    restorer_ = 0;
    if (status == 0) return void(record("started"));
    if (!failure_status_)
      note_failure(
          text("failed ", kStatusBobbinFailed, " CRIU ended with status ", status, " at its last step"));
    status_ = failure_status_;
    start_signal_.close();
  }

  bool populated() const {
    const auto events = cgroups::read_events(events_);
    return events && events->populated;
  }

  // False too if the client has gone, and everything is to be killed at once.
  bool empties_within(std::chrono::milliseconds patience) {
    for (const auto end = std::chrono::steady_clock::now() + patience; populated();) {
      std::array<pollfd, 2> watched{{{events_.get(), POLLPRI, 0}, {lifeline_.get(), 0, 0}}};
      if (!lifeline_ || std::chrono::steady_clock::now() >= end) return false;
      if (poll(watched.data(), watched.size(), kLeftoversPollMs) > 0 && watched[1].revents != 0)
        lifeline_.close();
    }
    return true;
  }

  void empty_cgroup() {
    while (populated()) {
      kill_cgroup();  // each time, since `bobbin exec` may have entered it meanwhile
      pollfd watched{events_.get(), POLLPRI, 0};
      poll(&watched, 1, kEmptyPollMs);
    }
    reap();
  }

  // Every signal is blocked, so that only KILL can take the monitor from its job.
  static Fd watch_children() {
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    Fd children(signalfd(-1, &signals, SFD_NONBLOCK));
    kill(getpid(), SIGCHLD);  // the job may have ended already
    return children;
  }

  pid_t job_;
  pid_t restorer_;
  bool restored_;
  std::string uid_;
  std::string pid_file_;
  std::string engine_cgroups_;
  Fd children_ = watch_children();
  Fd lifeline_{kLifeline};
  Fd start_signal_{kStartSignal};
  Fd events_{kCgroupEvents};
  Result<> confined_;
  bool launched_ = false;
  bool reporting_ = false;  // the init has said that it will tell the status
  std::optional<int> failure_status_;
  std::optional<int> status_;
};

}  // namespace
}  // namespace bobbin::monitor

int main(int count, char** arguments) {
  const auto job = count == 7 ? bobbin::parse_number<pid_t>(arguments[2]) : std::nullopt;
  if (!job) {
    (void)bobbin::write_all(STDERR_FILENO, "bobbin-monitor: only bobbin-helper starts this program\n");
    return 1;
  }
  prctl(PR_SET_NAME, "bobbin-monitor");
  bobbin::monitor::Monitor(*job, arguments[3], arguments[4], arguments[5],
                           bobbin::parse_number<pid_t>(arguments[6]).value_or(0))
      .run();
  close(bobbin::monitor::kStatusFile);  // tells the daemon now, not after this process is torn down
  return 0;
}
