#include "checkpoint/module/waits.h"

#include <linux/futex.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

namespace bobbin::helper {

#ifdef __x86_64__
namespace {

constexpr uint64_t kResumeFromNotes = -516;  // ERESTART_RESTARTBLOCK
constexpr uint64_t kBeginAgain = -514;       // ERESTARTNOHAND
constexpr uint64_t kLongMode = 0x33;
constexpr size_t kMaxStatusBytes = 1 << 20;

bool is_address(uint64_t value) { return value >= 4 << 20 && value < 1ULL << 47; }
uint64_t futex_command(uint64_t operation) { return static_cast<uint32_t>(operation) & FUTEX_CMD_MASK; }

// After an earlier pause, the thread is in restart_syscall. Only four calls come there, and their arguments
// are still in the registers. Where those could be either of two calls', the wait is left as it is.
std::optional<uint64_t> first_call(const user_regs_struct& in) {
  const bool may_be_futex = futex_command(in.rsi) == FUTEX_WAIT || futex_command(in.rsi) == FUTEX_WAIT_BITSET;
  if (is_address(in.rdi) && is_address(in.rsi)) return SYS_nanosleep;
  if (is_address(in.rdi) && in.rsi < 1 << 16 && !may_be_futex) return SYS_poll;
  if (in.rdi < 16 && in.rsi == 0 && is_address(in.rdx) && in.rdx > UINT32_MAX) return SYS_clock_nanosleep;
  return std::nullopt;
}

// Whoever waits on a futex for a length of time expects to be woken early, and would oversleep instead.
void restart_wait(pid_t thread) {
  user_regs_struct registers{};
  if (ptrace(PTRACE_GETREGS, thread, nullptr, &registers) < 0 || registers.cs != kLongMode ||
      registers.rax != kResumeFromNotes)
    return;
  const auto call = registers.orig_rax == SYS_restart_syscall ? first_call(registers) : registers.orig_rax;
  if (!call || (call == SYS_futex && futex_command(registers.rsi) == FUTEX_WAIT)) return;
  registers.orig_rax = *call;
  registers.rax = kBeginAgain;
  ptrace(PTRACE_SETREGS, thread, nullptr, &registers);
}

bool is_waiting(const Fd& thread, uid_t user) {
  const auto words = split(read_beneath(thread, "syscall", kMaxStatusBytes).value_or("") + " none", ' ');
  const std::string status = read_beneath(thread, "status", kMaxStatusBytes).value_or("");
  return keyed_line(status, "Uid:") == text(user, "\t", user, "\t", user, "\t", user) &&
         contains(std::array{SYS_poll, SYS_nanosleep, SYS_clock_nanosleep, SYS_futex, SYS_restart_syscall},
                  parse_number<int>(words.front()).value_or(-1));
}

}  // namespace

// The directory stays with one thread, so a second look shows that the pid is still its own.
void restart_waits(const std::vector<pid_t>& threads, uid_t user) {
  for (const pid_t thread : threads) {
    const auto directory = open_path(text("/proc/", thread), kDirectory);
    if (!directory || !is_waiting(*directory, user) || ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) < 0)
      continue;
    int status = 0;
    if (ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr) < 0 || waitpid(thread, &status, __WALL) < 0)
      continue;
    if (is_waiting(*directory, user)) restart_wait(thread);
    const long taken_signal = status >> 16 == 0 ? WSTOPSIG(status) : 0;
    ptrace(PTRACE_DETACH, thread, nullptr, taken_signal);
  }
}
#else
void restart_waits(const std::vector<pid_t>& /*threads*/, uid_t /*user*/) {}
#endif

}  // namespace bobbin::helper
