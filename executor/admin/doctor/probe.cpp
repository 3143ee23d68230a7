#include "executor/admin/doctor/probe.h"

#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "common/process.h"
#include "executor/output/progress_bar.h"

namespace bobbin::admin {
namespace {

constexpr int kAnswer = 3;
constexpr int kTickMs = 250;
constexpr unsigned kLongestLifeSeconds = 3600;
constexpr size_t kMaxAnswerBytes = 16 << 20;

// It keeps neither the terminal nor a pipe of the caller's, whose reader would wait for it.
Result<> detach(const Service& service, const Probe& probe, const Fd& answer, pid_t doctor) {
  TRY(check(setsid(), "setsid"));
  TRY(check(dup2(answer.get(), kAnswer), "dup2"));
  TRY(check(fcntl(kAnswer, F_SETFD, FD_CLOEXEC), "fcntl"));
  TRY(check(close_range(kAnswer + 1, ~0U, 0), "close descriptors"));
  const Fd null = TRY(open_path("/dev/null", O_RDWR));
  for (int stream = 0; stream < kAnswer; ++stream) TRY(check(dup2(null.get(), stream), "dup2"));
  TRY(check(chdir("/"), "change to /"));
  reset_signals();
  (void)signal(SIGPIPE, SIG_IGN);
  alarm(kLongestLifeSeconds);
  umask(022);
  if (geteuid() == 0) TRY(become_service(service));
  // A change of user clears this, so it comes last.
  if (probe.alone == Alone::kDies) TRY(check(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl"));
  return getppid() == doctor ? Result<>() : fail("the doctor has gone");
}

Result<std::string> await_answer(const Probe& probe, const Fd& answer) {
  using std::chrono::duration_cast, std::chrono::seconds;
  ProgressBar bar;
  std::string bytes;
  std::array<char, 16 << 10> buffer;
  for (const auto start = Clock::now(); Clock::now() - start < probe.limit;) {
    pollfd readable{answer.get(), POLLIN, 0};
    if (poll(&readable, 1, kTickMs) <= 0) {
      if (ProgressBar::is_wanted())
        bar.show(text(probe.check, ": ", probe.activity, ", ",
                      duration_cast<seconds>(Clock::now() - start).count(), " s"));
      continue;
    }
    const ssize_t count = read(answer.get(), buffer.data(), buffer.size());
    if (count <= 0) return bytes;
    if (bytes.append(buffer.data(), count).size() > kMaxAnswerBytes)
      return fail("the answer is larger than ", kMaxAnswerBytes, " bytes");
  }
  return Failure(
      Error{text("no answer within ", duration_cast<seconds>(probe.limit).count(), " s"), ETIMEDOUT});
}

}  // namespace

Result<std::string> run_probe(const Service& service, const Probe& probe,
                              const std::function<std::string()>& work) {
  FdPair answer = TRY(make_pipe());
  const pid_t doctor = getpid();
  const pid_t child = fork();
  TRY(check(child, "fork"));
  if (child == 0) _exit(detach(service, probe, answer.second, doctor) && write_all(kAnswer, work()) ? 0 : 1);
  answer.second.close();
  auto bytes = await_answer(probe, answer.first);
  // It is not waited for then, since it may be stuck in the kernel.
  if (!bytes && probe.alone == Alone::kDies) kill(child, SIGKILL);
  if (!bytes) return bytes;
  const int status = wait_for_child(child).value_or(0);
  if (status != 0) return fail("the doctor's own process, as ", service.user, ", ended with status ", status);
  return bytes;
}

}  // namespace bobbin::admin
