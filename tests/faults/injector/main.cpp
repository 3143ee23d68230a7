// usage: injector PART list|fail|kill CALL PID...
//
// Traces the PIDs, which are a test node's, and their new children. PART is one of the helper's operations,
// from its request's arrival until each process that works on it executes a program that is no module, or it
// is one of Bobbin's programs; `bobbin-helper` is that program until it reads its first request. Any other
// program is let go.
//
// It prints "attached", and "ended" when a process of the part ends. `list` prints each system call of the
// part, as in "1.2:openat:3": the third openat of the second child of the part's first run. `fail` and `kill`
// print "struck" at CALL, which then gives EIO without being made, or is never made because its process is
// killed. TERM lets all go.
#include <seccomp.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <set>

#include "common/fd.h"
#include "common/operations.h"
#include "common/wire.h"

namespace bobbin::test {
namespace {

constexpr std::string_view kHelperProgram = "bobbin-helper";
constexpr long kOptions = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                          PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;

void say(const std::string& line) { (void)write_all(STDOUT_FILENO, line + "\n"); }

[[noreturn]] void give_up(const std::string& what) {
  std::perror(("injector: " + what).c_str());
  _exit(1);
}

std::string program_of(pid_t pid) {
  const std::string words = open_path(text("/proc/", pid, "/cmdline"), O_RDONLY)
                                .and_then([](const Fd& file) { return read_all(file, 1 << 22); })
                                .value_or("");
  return split_path(words.substr(0, words.find('\0'))).name;
}

std::string call_name(uint64_t number) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, static_cast<int>(number)), std::free);
  return name ? name.get() : text(number);
}

void peek(pid_t pid, const void* from, void* to, size_t size) {
  const iovec here{to, size};
  const iovec there{const_cast<void*>(from), size};
  process_vm_readv(pid, &here, 1, &there, 1, 0);
}

// The operation that a recvmsg has just read.
std::string operation_in(pid_t pid, uint64_t header_address, size_t size) {
  msghdr header{};
  iovec buffer{};
  std::string bytes(size, '\0');
  peek(pid, reinterpret_cast<void*>(header_address), &header, sizeof header);  // NOLINT(*-no-int-to-ptr)
  peek(pid, header.msg_iov, &buffer, sizeof buffer);
  peek(pid, buffer.iov_base, bytes.data(), size);
  const auto request = wire::decode<Request>(bytes);
  return request ? rights_of(request->operation).name : "";
}

// A filter sees the call's number after the tracer, so it is given a harmless one in place of none.
void replace_call([[maybe_unused]] pid_t pid, [[maybe_unused]] bool at_entry) {
#ifdef __x86_64__
  if (at_entry) ptrace(PTRACE_POKEUSER, pid, offsetof(user_regs_struct, orig_rax), long{SYS_getpid});
  if (!at_entry) ptrace(PTRACE_POKEUSER, pid, offsetof(user_regs_struct, rax), long{-EIO});
#else
  errno = ENOSYS;
  give_up("fail a call on anything but x86-64");
#endif
}

struct Tracee {
  std::string name;     // empty unless it is at work on the part
  bool serves = false;  // the helper's first process
  uint64_t receiving_into = 0;
  int children = 0;
  std::map<uint64_t, int> calls;
};

class Injector {
 public:
  Injector(std::string part, std::string fault, std::string call)
      : part_(std::move(part)), fault_(std::move(fault)), call_(std::move(call)) {}

  // It returns once the process has stopped, so that no call of its is missed from then on.
  void attach(pid_t pid) {
    int status = 0;
    if (ptrace(PTRACE_SEIZE, pid, 0, kOptions) < 0 || ptrace(PTRACE_INTERRUPT, pid, 0, 0) < 0 ||
        waitpid(pid, &status, __WALL) < 0)
      give_up(text("attach to ", pid));
    const std::string program = program_of(pid);
    tracees_[pid].serves = program == kHelperProgram;
    if (!tracees_[pid].serves) begin(tracees_[pid], program);
    handle(pid, status);
  }

  // TERM is taken only while no stop is in hand, so that no tracee loses a signal.
  void run() {
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    for (siginfo_t next{}; !done_ && waitid(P_ALL, 0, &next, WEXITED | __WALL | WNOWAIT) == 0;) {
      sigprocmask(SIG_BLOCK, &term, nullptr);
      int status = 0;
      if (waitpid(next.si_pid, &status, __WALL) > 0) handle(next.si_pid, status);
      if (victim_ == 0) sigprocmask(SIG_UNBLOCK, &term, nullptr);
    }
  }

 private:
  static void resume(pid_t pid, long signal = 0) { ptrace(PTRACE_SYSCALL, pid, 0, signal); }

  void begin(Tracee& tracee, const std::string& part) {
    tracee = {part == part_ ? text(++runs_) : "", tracee.serves};
  }

  void handle(pid_t pid, int status) {
    if (!WIFSTOPPED(status)) {
      done_ = done_ || pid == victim_;
      if (!tracees_[pid].name.empty()) say("ended");
      return void(tracees_.erase(pid));
    }
    // A child can stop before its parent has told of it.
    if (!tracees_.contains(pid)) return void(unannounced_.insert(pid));
    const int event = status >> 16;
    if (event == PTRACE_EVENT_EXEC) return follow_program(pid);
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE) adopt(pid);
    const bool at_call = WSTOPSIG(status) == (SIGTRAP | 0x80);
    if (at_call) see_call(pid, tracees_[pid]);
    resume(pid, at_call || event != 0 ? 0 : WSTOPSIG(status));
  }

  void adopt(pid_t parent_pid) {
    unsigned long message = 0;
    if (ptrace(PTRACE_GETEVENTMSG, parent_pid, 0, &message) < 0) return;
    const auto pid = static_cast<pid_t>(message);
    Tracee& parent = tracees_[parent_pid];
    tracees_[pid] = {parent.name.empty() ? "" : text(parent.name, ".", ++parent.children)};
    if (unannounced_.erase(pid) != 0) resume(pid);
  }

  void follow_program(pid_t pid) {
    const std::string program = program_of(pid);
    if (program.starts_with("bobbin-module-")) return resume(pid);
    if (program != part_) {
      tracees_.erase(pid);
      return void(ptrace(PTRACE_DETACH, pid, 0, 0));
    }
    tracees_[pid].serves = program == kHelperProgram;
    begin(tracees_[pid], program);
    resume(pid);
  }

  void see_call(pid_t pid, Tracee& tracee) {
    __ptrace_syscall_info call{};
    if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, &call) < 0) return;
    if (call.op == PTRACE_SYSCALL_INFO_EXIT) return see_result(pid, tracee, call.exit.rval);
    if (tracee.serves && call.entry.nr == SYS_recvmsg) tracee = {"", true, call.entry.args[1]};
    if (tracee.name.empty() || victim_ != 0) return;
    const std::string name =
        text(tracee.name, ":", call_name(call.entry.nr), ":", ++tracee.calls[call.entry.nr]);
    if (fault_ == "list") return say(name);
    if (name == call_) strike(pid);
  }

  void see_result(pid_t pid, Tracee& tracee, int64_t result) {
    if (pid == victim_ && fault_ == "fail") {
      replace_call(pid, false);
      done_ = true;
    } else if (const uint64_t header = std::exchange(tracee.receiving_into, 0); header != 0 && result > 0) {
      begin(tracee, operation_in(pid, header, result));
    }
  }

  void strike(pid_t pid) {
    victim_ = pid;
    fault_ == "kill" ? void(kill(pid, SIGKILL)) : replace_call(pid, true);
    say("struck");
  }

  std::string part_;
  std::string fault_;
  std::string call_;
  std::map<pid_t, Tracee> tracees_;
  std::set<pid_t> unannounced_;
  int runs_ = 0;
  pid_t victim_ = 0;
  bool done_ = false;
};

}  // namespace
}  // namespace bobbin::test

int main(int count, char** arguments) {
  using namespace bobbin;
  if (count < 5 || !contains(std::array<std::string_view, 3>{"list", "fail", "kill"}, arguments[2])) {
    (void)write_all(STDERR_FILENO, "usage: injector PART list|fail|kill CALL PID...\n");
    return 2;
  }
  test::Injector injector(arguments[1], arguments[2], arguments[3]);
  for (int index = 4; index < count; ++index)
    injector.attach(parse_number<pid_t>(arguments[index]).value_or(0));
  test::say("attached");
  injector.run();
  return 0;
}
