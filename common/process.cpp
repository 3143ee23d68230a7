#include "common/process.h"

#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace bobbin {
namespace {

// Moves everything out of the way first, since a descriptor may sit where another must go.
Result<> arrange(std::vector<int>& descriptors, int& program) {
  const int count = static_cast<int>(descriptors.size());
  auto lift = [count](int& number) {
    if (number < count) number = fcntl(number, F_DUPFD_CLOEXEC, count);
    return check(number, "move a descriptor");
  };
  TRY(lift(program));
  for (int& number : descriptors) TRY(lift(number));
  for (int target = 0; target < count; ++target) TRY(check(dup2(descriptors[target], target), "dup2"));
  return check(close_range(count, ~0U, CLOSE_RANGE_CLOEXEC), "close other descriptors");
}

}  // namespace

void reset_signals() {
  const itimerval stopped{};
  for (const auto timer : {ITIMER_REAL, ITIMER_VIRTUAL, ITIMER_PROF}) setitimer(timer, &stopped, nullptr);
  // The C library hides its two private signals from sigaction(), yet they too can arrive ignored.
  const std::array<uint64_t, 4> default_action{};
  for (int number = 1; number < NSIG; ++number)
    syscall(SYS_rt_sigaction, number, default_action.data(), nullptr, NSIG / 8);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

Failure execute(const Fd& program, const std::vector<std::string>& arguments,
                const std::vector<std::string>& environment, std::vector<int> descriptors) {
  int image = program.get();
  if (auto arranged = arrange(descriptors, image); !arranged) return Failure(arranged.error());
  fexecve(image, c_strings(arguments).data(), c_strings(environment).data());
  return fail_with_errno(errno, "execute ", arguments.front());
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const auto& each : strings) pointers.push_back(const_cast<char*>(each.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Result<Fd> open_pidfd(pid_t pid) { return own(syscall(SYS_pidfd_open, pid, 0), "open process ", pid); }

Result<int> wait_for_child(pid_t child) {
  int status = 0;
  TRY(check(waitpid(child, &status, 0), "wait"));
  return shell_status(status);
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

}  // namespace bobbin
