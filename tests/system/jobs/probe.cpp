// The job of most system tests. Usage: probe ACTION [ARGUMENT...]
// An action that stays alive prints "ready" once it has done what the test is about to look at.
#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string_view>

namespace {

using Arguments = char**;

constexpr int kBroken = 99;

long need(long result, const char* what) {
  if (result >= 0) return result;
  std::perror(what);
  _exit(kBroken);
}

int number(const char* text) { return static_cast<int>(std::strtol(text, nullptr, 10)); }

int open_file(const char* path, int flags) { return static_cast<int>(need(open(path, flags, 0644), path)); }

[[noreturn]] void sleep_for_ever() {
  for (;;) pause();
}

// A gate is a file that the test holds locked.
void pass_gate(const char* path) { need(flock(open_file(path, O_RDONLY), LOCK_SH), "flock"); }

int idle(Arguments /*none*/) {
  std::puts("ready");
  sleep_for_ever();
}

// GATE STATUS
int gate(Arguments arguments) {
  std::puts("ready");
  pass_gate(arguments[0]);
  return number(arguments[1]);
}

// GATE STATUS LEDGER NAME: as `gate`, but each start leaves a line in the ledger.
int sign(Arguments arguments) {
  need(dprintf(open_file(arguments[2], O_WRONLY | O_APPEND), "%s\n", arguments[3]), "write");
  return gate(arguments);
}

// GATE: prints 1, 2, 3 and so on until the gate opens.
int count(Arguments arguments) {
  const int gate = open_file(arguments[0], O_RDONLY);
  for (long n = 1; flock(gate, LOCK_SH | LOCK_NB) != 0; ++n) {
    std::printf("%ld\n", n);
    usleep(2000);
  }
  return 0;
}

// Reports each signal that it catches. TERM makes it exit 7, unless the argument is "stubborn".
int trap(Arguments arguments) {
  const bool stubborn = arguments[0] != nullptr;
  struct sigaction action = {};
  static volatile sig_atomic_t caught = 0;
  action.sa_handler = [](int signal) { caught = signal; };
  sigfillset(&action.sa_mask);
  sigset_t before;
  sigprocmask(SIG_BLOCK, &action.sa_mask, &before);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaction(signal, &action, nullptr);
  std::puts("ready");
  while (stubborn || caught != SIGTERM) {
    sigsuspend(&before);
    std::printf("caught %d\n", caught);
  }
  return 7;
}

// MEBIBYTES
int hog(Arguments arguments) {
  const size_t size = static_cast<size_t>(number(arguments[0])) << 20U;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  need(memory == MAP_FAILED ? -1 : 0, "mmap");
  std::memset(memory, 1, size);
  return idle(nullptr);
}

// MILLISECONDS of processor time.
int spin(Arguments arguments) {
  const clock_t goal = number(arguments[0]) * (CLOCKS_PER_SEC / 1000);
  while (std::clock() < goal) {
  }
  return idle(nullptr);
}

// COUNT: forks that many sleepers, or as many as it may.
int spawn(Arguments arguments) {
  int made = 0;
  for (; made < number(arguments[0]); ++made) {
    const pid_t child = fork();
    if (child < 0) break;
    if (child == 0) sleep_for_ever();
  }
  std::printf("forked %d\n", made);
  return idle(nullptr);
}

// GATE STATUS: leaves behind a daemon that has its own session and ignores TERM.
int daemonize(Arguments arguments) {
  if (need(fork(), "fork") == 0) {
    need(setsid(), "setsid");
    (void)std::signal(SIGTERM, SIG_IGN);
    if (need(fork(), "fork") == 0) sleep_for_ever();
    _exit(0);
  }
  wait(nullptr);
  return gate(arguments);
}

// Leaves an orphan that exits at once, and returns when someone has reaped it.
int orphan(Arguments /*none*/) {
  const auto child = static_cast<pid_t>(need(fork(), "fork"));
  if (child == 0) {
    need(setpgid(0, 0), "setpgid");
    need(fork(), "fork");
    _exit(0);
  }
  waitpid(child, nullptr, 0);
  while (kill(-child, 0) == 0) usleep(1000);
  return 0;
}

int descriptors(Arguments /*none*/) {
  for (int fd = 0; fd < 4096; ++fd) {
    if (fcntl(fd, F_GETFD) >= 0) std::printf("%d\n", fd);
  }
  return 0;
}

int effective_uid(Arguments /*none*/) {
  std::printf("%u\n", geteuid());
  return 0;
}

// Two calls that need no privilege, so that only a filter refuses them.
int syscalls(Arguments /*none*/) {
  const auto report = [](const char* name, long result) {
    std::printf("%s %s\n", name, result < 0 && (errno == EPERM || errno == ENOSYS) ? "refused" : "reached");
  };
  report("setns", setns(-1, 0));
  report("unshare",
         unshare(CLONE_NEWUSER | CLONE_VFORK));  // Never valid: EINVAL, once it reaches the kernel.
  return 0;
}

// OUTSIDE DEPTH: fills the working directory with what defeats a naive delete.
int maze(Arguments arguments) {
  for (int depth = 0; depth < number(arguments[1]); ++depth) {
    need(symlink(arguments[0], "way-out"), "symlink");
    need(mkdir("locked", 0700), "mkdir");
    close(open_file("locked/file", O_WRONLY | O_CREAT));
    need(chmod("locked", 0), "chmod");
    need(mkdir("deeper", 0700), "mkdir");
    const int here = open_file(".", O_RDONLY);
    need(chdir("deeper"), "chdir");
    need(fchmod(here, depth % 2 == 0 ? 0 : 0500), "chmod");
    close(here);
  }
  return 0;
}

struct Action {
  std::string_view name;
  int least_arguments;
  int (*run)(Arguments);
};

constexpr std::array kActions = {
    Action{"count", 1, count},
    Action{"daemonize", 2, daemonize},
    Action{"descriptors", 0, descriptors},
    Action{"euid", 0, effective_uid},
    Action{"gate", 2, gate},
    Action{"hog", 1, hog},
    Action{"idle", 0, idle},
    Action{"maze", 2, maze},
    Action{"orphan", 0, orphan},
    Action{"sign", 4, sign},
    Action{"spawn", 1, spawn},
    Action{"spin", 1, spin},
    Action{"syscalls", 0, syscalls},
    Action{"trap", 0, trap},
};

}  // namespace

int main(int argc, char** argv) {
  (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
  for (const Action& action : kActions) {
    if (argc >= 2 + action.least_arguments && action.name == argv[1]) return action.run(argv + 2);
  }
  (void)std::fputs("probe: unknown action, or too few arguments\n", stderr);
  return kBroken;
}
