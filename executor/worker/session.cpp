// Signalling a container that Hadoop's executor started. All that is known of it is a pid from a file, and
// that pid may have passed to another process.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/process.h"
#include "executor/files/tree.h"
#include "executor/tasks/worker.h"

namespace bobbin::task {
namespace {

constexpr size_t kMaxProcFile = 8 << 20;
constexpr unsigned kSignalProcessGroup = 1U << 2;  // PIDFD_SIGNAL_PROCESS_GROUP, Linux 6.9

struct Process {
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t group = 0;
  pid_t session = 0;
};

std::string read_proc(pid_t pid, std::string_view name) {
  return read_path(text("/proc/", pid, "/", name), kMaxProcFile).value_or("");
}

// Nothing for one that has ended. Its name may hold anything, but ends at the last ')'.
std::optional<Process> look_at(pid_t pid) {
  const std::string stat = read_proc(pid, "stat");
  const auto fields = split(stat.substr(stat.rfind(')') + 1), ' ');
  if (fields.size() < 4 || fields[0] == "Z") return std::nullopt;
  auto number = [&](size_t index) { return parse_number<pid_t>(fields[index]).value_or(0); };
  return Process{pid, number(1), number(2), number(3)};
}

// container-executor RUNAS USER 1 APP CID ...
bool is_waiting_executor(pid_t pid) {
  const auto words = split(read_proc(pid, "cmdline"), '\0');
  return words.size() > 5 && words[3] == "1" && words[5].starts_with("container_");
}

// A job may have cleared its environment, or lost the executor that waited for it. Either sign will do.
bool is_in_container(const Process& process, pid_t session) {
  if (process.session != session || process.group != session) return false;
  const auto environment = split(read_proc(process.pid, "environ"), '\0');
  return std::any_of(environment.begin(), environment.end(),
                     [](const auto& each) { return each.starts_with("CONTAINER_ID=container_"); }) ||
         is_waiting_executor(process.parent);
}

// TERM may end the leader alone, and KILL must then reach the rest. While any of them lives, the kernel gives
// the session's number to no new process.
Result<bool> has_survivor(pid_t session) {
  for (const DirectoryEntry& entry : TRY(read_directory(TRY(open_path("/proc", kDirectory))))) {
    const auto pid = parse_number<pid_t>(entry.name);
    const auto process = pid && getsid(*pid) == session ? look_at(*pid) : std::nullopt;
    if (process && is_in_container(*process, session)) return true;
  }
  return false;
}

// Older kernels can name a group only by number.
Result<> signal_group(const Result<Fd>& leader, pid_t group, int number) {
  if (leader) {
    const long sent = syscall(SYS_pidfd_send_signal, leader->get(), number, nullptr, kSignalProcessGroup);
    if (sent == 0 || errno != EINVAL) return check(sent, "send the signal");
  }
  return check(killpg(group, number), "send the signal");
}

}  // namespace

Result<> perform(const SignalSession& task, const Fd& /*daemon*/) {
  const auto held = open_pidfd(task.pid);
  const auto leader = look_at(task.pid);
  if (task.pid <= 1 || !(leader ? is_in_container(*leader, task.pid) : TRY(has_survivor(task.pid))))
    return fail(Cause::kNoSuchContainer, "it does not lead the session of a YARN container of this user");
  auto sent = signal_group(held, task.pid, task.signal);
  const bool gone = failed_with(sent, ESRCH) || failed_with(sent, EPERM);
  return blame(gone ? Cause::kNoSuchContainer : Cause::kOther, std::move(sent));
}

}  // namespace bobbin::task
