// A static program for the benchmarks.
//   bench-job init PROGRAM   runs PROGRAM and exits with its status: the least that an init can do
//   bench-job exit N         the least that a client can do
//   bench-job fill N         writes to N MiB, and sleeps
//   bench-job lap N          writes to N MiB; after USR1, reads each page in a random order, and exits
//   bench-job sleep N        becomes N sleeping processes
//   bench-job stamp SIGNAL   prints the time as it starts, and as it exits on that signal
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <numeric>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace {

int be_init(char** command) {
  // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): a floor takes the cheapest way.
  const pid_t job = vfork();
  if (job == 0) {
    execv(command[0], command);
    _exit(127);
  }
  int status = 0;
  if (job < 0 || waitpid(job, &status, 0) < 0 || !WIFEXITED(status)) return 125;
  return WEXITSTATUS(status);
}

int be_sleepers(long count) {
  for (long made = 1; made < count; ++made) {
    const pid_t child = fork();
    if (child < 0) return 125;
    if (child == 0) break;
  }
  for (;;) pause();
}

int fill(long mebibytes) {
  static std::string memory;
  memory.assign(mebibytes << 20, 'x');
  for (;;) pause();
}

int lap(long mebibytes) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  std::vector<size_t> pages((mebibytes << 20) / getpagesize());
  std::iota(pages.begin(), pages.end(), 0);
  std::shuffle(pages.begin(), pages.end(), std::mt19937(pages.size()));
  const std::string memory(mebibytes << 20, 'x');
  // Unlike sigwaitinfo, this waits on after a pause.
  if (int got = 0; sigwait(&signals, &got) != 0) return 125;
  const volatile char* bytes = memory.data();
  return std::ranges::all_of(pages, [&](size_t page) { return bytes[page * getpagesize()] == 'x'; }) ? 0
                                                                                                     : 125;
}

bool print_time() {
  const std::string line = std::to_string(std::chrono::steady_clock::now().time_since_epoch().count()) + "\n";
  return write(STDOUT_FILENO, line.data(), line.size()) > 0;
}

int stamp(long number) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, static_cast<int>(number));
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return print_time() && sigwaitinfo(&signals, nullptr) > 0 && print_time() ? 0 : 125;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 125;
  const std::string_view mode = argv[1];
  if (mode == "init") return be_init(argv + 2);
  if (mode == "exit") return static_cast<int>(std::strtol(argv[2], nullptr, 10));
  if (mode == "fill") return fill(std::strtol(argv[2], nullptr, 10));
  if (mode == "lap") return lap(std::strtol(argv[2], nullptr, 10));
  if (mode == "stamp") return stamp(std::strtol(argv[2], nullptr, 10));
  if (mode == "sleep") return be_sleepers(std::strtol(argv[2], nullptr, 10));
  return 125;
}
