#include "tests/system/harness/process.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace bobbin::test {
namespace {

constexpr int kCouldNotStart = 98;

std::string describe(const Command& command) {
  std::string text = "as " + command.user + ":";
  for (const std::string& argument : command.arguments) {
    if (text.size() < 400) text += " " + argument.substr(0, 100);
  }
  return text;
}

std::string describe(const Outcome& outcome) {
  return "\n  " + outcome.command + "\n  status: " + std::to_string(outcome.status) +
         "\n  stdout: " + quote(outcome.out) + "\n  stderr: " + quote(outcome.err);
}

// A file rather than a pipe: nothing blocks on it, and it can be read at any time.
Descriptor make_capture() {
  Descriptor file(must(memfd_create("capture", MFD_CLOEXEC), "memfd_create"));
  must(fcntl(file.get(), F_SETFL, O_APPEND), "fcntl");
  return file;
}

std::string read_capture(const Descriptor& file) {
  return read_file("/proc/self/fd/" + std::to_string(file.get()));
}

// Whatever started the tests, every program starts from the same state.
void reset_inheritance() {
  for (int signal = 1; signal < NSIG; ++signal) (void)std::signal(signal, SIG_DFL);
  close_range(3, ~0U, CLOSE_RANGE_CLOEXEC);
  umask(022);
  must(chdir("/"), "chdir");
  clearenv();
  setenv("PATH", "/var/opt/bobbin/bin:/usr/sbin:/usr/bin:/sbin:/bin", 1);
  setenv("LC_ALL", "C", 1);
}

void execute(const Command& command) {
  reset_inheritance();
  if (command.prepare) command.prepare();
  if (command.user != "root") become(command.user);
  Words arguments = command.arguments;
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  execvp(pointers[0], pointers.data());
}

[[noreturn]] void be_child(const Command& command, const std::array<int, 3>& streams) {
  try {
    for (int fd = 0; fd < 3; ++fd) must(dup2(streams.at(fd), fd), "dup2");
    execute(command);
    std::perror("exec");
  } catch (...) {  // A failed expectation must not carry on with the test in this process.
    std::perror("prepare the command");
  }
  _exit(kCouldNotStart);
}

}  // namespace

Process::Process(const Command& command)
    : name_(describe(command)), out_(make_capture()), err_(make_capture()) {
  std::array<int, 2> ends = {};
  must(pipe2(ends.data(), O_CLOEXEC), "pipe");
  const Descriptor read_end(ends[0]);
  input_ = Descriptor(ends[1]);
  pid_ = must(fork(), "fork");
  if (pid_ == 0) be_child(command, {read_end.get(), out_.get(), err_.get()});
  pidfd_ = Descriptor(must(syscall(SYS_pidfd_open, pid_, 0), "pidfd_open"));
}

Process::~Process() {
  if (pidfd_.get() < 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::string Process::out() const { return read_capture(out_); }

void Process::write_input(const std::string& text) const {
  EXPECT_EQ(must(write(input_.get(), text.data(), text.size()), "write to " + name_), text.size());
}

void Process::signal(int number) const {
  must(syscall(SYS_pidfd_send_signal, pidfd_.get(), number, nullptr, 0), "signal " + name_);
}

bool Process::has_ended() const {
  pollfd wanted = {pidfd_.get(), POLLIN, 0};
  return poll(&wanted, 1, 0) == 1;
}

void Process::wait_for_output(const std::string& part) const {
  Deadline deadline;
  while (!contains(out(), part) && !has_ended() && deadline.nap()) {
  }
  const Note note(name_ + ", whose stderr is " + quote(read_capture(err_)));
  EXPECT_CONTAINS(out(), part);
}

Outcome Process::finish() {
  input_ = Descriptor();
  if (!wait_readable(pidfd_.get())) fail("did not end" + describe({name_, -1, out(), read_capture(err_)}));
  int status = 0;
  must(waitpid(pid_, &status, 0), "waitpid");
  pidfd_ = Descriptor();
  return {name_, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out(), read_capture(err_)};
}

Outcome run(const Command& command) { return Process(command).finish(); }

void become(const std::string& user) {
  const uid_t uid = uid_of(user);
  const gid_t gid = gid_of(user);
  must(initgroups(user.c_str(), gid), "initgroups");
  must(setresgid(gid, gid, gid), "setresgid");
  must(setresuid(uid, uid, uid), "setresuid");
}

std::string expect_exit(const Outcome& outcome, int status, const char* file, int line) {
  if (outcome.status != status)
    fail("expected status " + std::to_string(status) + describe(outcome), file, line);
  return outcome.out;
}

std::string expect_ok(const Outcome& outcome, const char* file, int line) {
  return expect_exit(outcome, 0, file, line);
}

void expect_refusal(const Outcome& outcome, const Words& mentions, const char* file, int line) {
  expect_exit(outcome, 125, file, line);
  if (outcome.err.empty()) fail("expected a message" + describe(outcome), file, line);
  for (const std::string& mention : mentions) {
    if (contains(outcome.err, mention)) continue;
    fail("expected a mention of " + quote(mention) + describe(outcome), file, line);
  }
}

}  // namespace bobbin::test
