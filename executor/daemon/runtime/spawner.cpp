#include "executor/daemon/runtime/spawner.h"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <bit>
#include <csignal>

#include "common/packets.h"
#include "common/process.h"
#include "common/start_signal.h"
#include "executor/client/start_protocol.h"

namespace bobbin::daemon::spawner {
namespace {

constexpr int kSocket = 3;
constexpr size_t kStackBytes = 32 << 10;

struct Order {
  Program program = Program::kHelper;
  rlimit open_files{};  // zero to leave it
};

Fd channel;  // the daemon's end

std::vector<std::string> command_of(Program program) {
  if (program == Program::kStandby) return {"bobbin-admin", kKeepDaemonCommand};
  return {program == Program::kHelper ? "bobbin-helper" : "bobbin-mover"};
}

std::string path_of(Program program) { return paths::internal_program(command_of(program).front()); }

// Shared with the child until it has executed its program.
struct Birth {
  std::string path;
  std::vector<char*> arguments;
  int input = -1;
  rlimit open_files{};
  int failure = 0;
};

int be_born(void* shared) {
  Birth& birth = *static_cast<Birth*>(shared);
  std::array<char*, 1> environment{};
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (dup2(birth.input, STDIN_FILENO) == STDIN_FILENO &&
      (birth.open_files.rlim_max == 0 || setrlimit(RLIMIT_NOFILE, &birth.open_files) == 0))
    execve(birth.path.c_str(), birth.arguments.data(), environment.data());
  birth.failure = errno;
  _exit(kStatusBobbinFailed);
}

// A pid, or an errno below zero.
int spawn(const Order& order, const Received& packet) {
  if (packet.descriptors.size() != 1) return packet.truncated ? -EMFILE : -EINVAL;
  const std::vector<std::string> command = command_of(order.program);
  Birth birth{path_of(order.program), c_strings(command), packet.descriptors.front().get(), order.open_files};
  alignas(16) static std::array<char, kStackBytes> stack;
  const pid_t child =
      clone(be_born, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | CLONE_PARENT | SIGCHLD, &birth);
  if (child < 0) return -errno;
  return birth.failure != 0 ? -birth.failure : child;
}

// It ends with the daemon, and not before: a TERM to both must not look like a crash. No other process of the
// service account can write its memory.
[[noreturn]] void serve(int given) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  prctl(PR_SET_NAME, "bobbin-spawner");
  if (prctl(PR_SET_DUMPABLE, 0) < 0 || (given != kSocket && dup3(given, kSocket, O_CLOEXEC) < 0) ||
      close_range(kSocket + 1, ~0U, 0) < 0)
    _exit(kStatusBobbinFailed);
  for (const Fd daemon(kSocket);;) {
    std::array<char, sizeof(Order)> buffer{};
    auto packet = receive_bytes(daemon, buffer);
    if (!packet || packet->bytes.empty()) _exit(0);
    const int answer = spawn(std::bit_cast<Order>(buffer), *packet);
    packet->descriptors.clear();
    if (!send_packet(daemon, text(answer))) _exit(0);
  }
}

[[noreturn]] void follow_it() {
  log_line("bobbind ends, because its spawner has; containers keep running", Level::kError);
  _exit(kStatusBobbinFailed);
}

}  // namespace

Result<Fd> fork_off() {
  FdPair ends = TRY(make_packet_pair());
  const pid_t child = fork();
  TRY(check(child, "fork the spawner"));
  if (child == 0) serve(ends.second.get());
  channel = std::move(ends.first);
  return open_pidfd(child);
}

Watch watch(Loop& loop, Fd process) {
  Watch ending(loop, std::move(process));
  ending.once(Watch::For::kRead, follow_it);
  return ending;
}

// With no spawner the daemon is about to end, and a request must not be failed for that.
Result<pid_t> start(Program program, const Fd& input, std::optional<rlimit> open_files) {
  const Order order{program, open_files.value_or(rlimit{})};
  std::array<char, 16> buffer{};
  const auto heard =
      send_bytes(channel, {reinterpret_cast<const char*>(&order), sizeof order}, std::array{input.get()})
          .and_then([&](size_t /*all*/) { return receive_packet(channel, buffer); });
  if (failed_with(heard, EPIPE) || failed_with(heard, ECONNRESET) || (heard && heard->empty())) follow_it();
  const int answer = parse_number<int>(TRY(context(heard, "ask the spawner"))).value_or(-EPROTO);
  if (answer < 0) return fail_with_errno(-answer, "execute ", path_of(program));
  return answer;
}

}  // namespace bobbin::daemon::spawner
