// The commands that concern the node: setup, doctor, daemon.
#include <grp.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "common/paths.h"
#include "common/process.h"
#include "common/socket.h"
#include "executor/api/admin_requests.h"
#include "executor/cli/commands.h"
#include "executor/client/client.h"
#include "executor/json/units.h"
#include "executor/output/output.h"

namespace bobbin::cli {
namespace {

constexpr int kStatusNotRunning = 3;  // as for an init script
constexpr int kStopWaitMs = 5000;

struct DaemonStatus {
  bool running = false;
  int32_t pid = 0;
  int32_t helper_pid = 0;
  std::string version;
  uint64_t containers = 0;
  api::Resources capacity;
  api::Resources allocated;
  BOBBIN_FIELDS(running, pid, helper_pid, version, containers, capacity, allocated)
};

// These need the account database and the mount table, which a static program cannot read.
Result<int> hand_to_admin(std::vector<std::string> arguments, const Options& options) {
  arguments.insert(arguments.begin() + 1, options.json ? "json" : "text");
  arguments.insert(arguments.begin(), "bobbin-admin");
  const std::string program = paths::internal_program("bobbin-admin");
  execv(program.c_str(), c_strings(arguments).data());
  return fail_with_errno(errno, "the install is incomplete, so install Bobbin again: execute ", program);
}

// Never starts a daemon.
Result<DaemonStatus> ask_daemon() {
  const auto answer =
      client::Client(client::OnDemand::kNo).call<api::DaemonReply>("GetDaemon", api::Nothing{});
  if (failed_with(answer, ENOENT) || failed_with(answer, ECONNREFUSED)) return DaemonStatus{};
  if (!answer) return Failure(answer.error());
  return DaemonStatus{true,
                      answer->pid,
                      answer->helper_pid,
                      answer->version,
                      answer->containers,
                      answer->capacity,
                      answer->allocated};
}

bool ends_within(const Fd& process, int timeout_ms) {
  pollfd ended{process.get(), POLLIN, 0};
  return poll(&ended, 1, timeout_ms) > 0;
}

Fd helper_of(pid_t daemon) {
  auto read = [](const std::string& path) {
    return open_path(path, O_RDONLY)
        .and_then([](const Fd& file) { return read_all(file, 1 << 20); })
        .value_or("");
  };
  for (const std::string& child : split(read(text("/proc/", daemon, "/task/", daemon, "/children")), ' ')) {
    if (read(text("/proc/", child, "/comm")) == "bobbin-helper\n")
      return open_pidfd(parse_number<pid_t>(child).value_or(0)).value_or(Fd());
  }
  return {};
}

Result<> become(uid_t user, gid_t group) {
  if (geteuid() == 0) {
    TRY(check(setgroups(0, nullptr), "leave root's groups"));
    TRY(check(setresgid(group, group, group), "join the service account's group"));
  }
  return check(setresuid(user, user, user), "become the service account");
}

// A daemon whose sockets were deleted still holds its lock. The file is opened with its owner's rights.
Result<std::optional<ucred>> holder_of_lock() {
  struct stat directory {};
  if (stat(paths::daemon_directory().c_str(), &directory) < 0 || directory.st_uid == 0 ||
      !become(directory.st_uid, directory.st_gid))
    return std::nullopt;
  const auto file = open_path(paths::daemon_lock(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct flock lock {
    .l_type = F_WRLCK
  };
  if (!file) return std::nullopt;
  TRY(check(fcntl(file->get(), F_GETLK, &lock), "ask who holds ", paths::daemon_lock()));
  if (lock.l_type == F_UNLCK || lock.l_pid <= 0) return std::nullopt;
  return ucred{lock.l_pid, directory.st_uid, directory.st_gid};
}

// By signal, so that a daemon that no longer answers can be stopped too. Its helper ends by itself.
Result<> stop(const ucred& found) {
  const auto [pid, owner, group] = found;
  // The pid is the service account's word, so it is signalled with that account's rights.
  TRY(become(owner, group));
  const Fd daemon = TRY(open_pidfd(pid));
  const Fd helper = helper_of(pid);
  for (const int number : {SIGTERM, SIGKILL}) {
    TRY(check(syscall(SYS_pidfd_send_signal, daemon.get(), number, nullptr, 0), "signal process ", pid));
    if (!ends_within(daemon, kStopWaitMs)) continue;
    if (helper) ends_within(helper, kStopWaitMs);
    return {};
  }
  return fail("process ", pid, " is still there after KILL");
}

}  // namespace

Result<int> setup(const Options& options) {
  if (options.swap && options.no_swap) return fail("setup: --swap contradicts --no-swap");
  admin::SetupRequest request{options.service_user, options.checkpoints, options.file, options.listen, {},
                              options.no_swap};
  if (options.swap) {
    constexpr uint64_t kLeastBytes = 16 << 20;
    request.swap_bytes = options.swap->empty() ? 0 : TRY(context(parse_size(*options.swap), "--swap"));
    if (!options.swap->empty() && *request.swap_bytes < kLeastBytes)
      return fail("--swap: the least is 16M; give a unit, as in 64G");
  }
  return hand_to_admin({"setup", json::print(json::from(request))}, options);
}

Result<int> doctor(const Options& options) {
  if (options.quick && (!options.user.empty() || !options.targets.empty()))
    return fail("doctor: --quick runs no canary, so it takes neither --user nor --peer");
  const admin::DoctorRequest request{options.quick, options.user, options.targets};
  return hand_to_admin({"doctor", json::print(json::from(request))}, options);
}

Result<int> gc(const Options& options) {
  const admin::GcRequest request{options.dry_run, options.force};
  return hand_to_admin({"gc", json::print(json::from(request))}, options);
}

Result<int> daemon_start(const Options& options) {
  TRY(client::Client().call<api::DaemonReply>("GetDaemon", api::Nothing{}));
  return daemon_status(options);
}

Result<int> daemon_stop(const Options& options) {
  Result<> stopped;
  if (auto connection = client::connect_to_daemon(); !client::daemon_is_down(connection)) {
    if (!client::is_manager())
      return fail("permission denied: only root and the service account may stop the daemon");
    stopped = connection.and_then(peer_of).and_then(stop);
  } else if (const auto holder = TRY(holder_of_lock())) {
    stopped = stop(*holder);
  }
  if (!failed_with(stopped, ESRCH)) TRY(context(std::move(stopped), "stop the daemon"));
  if (options.json) TRY(print_json(DaemonStatus{}));
  return 0;
}

Result<int> daemon_status(const Options& options) {
  const DaemonStatus found = TRY(ask_daemon());
  const std::string running =
      text("bobbind ", printable(found.version), " is running: pid ", found.pid, ", ", found.containers,
           found.containers == 1 ? " container\n" : " containers\n",
           "allocated: ", format_size(found.allocated.memory_bytes), " of ",
           format_size(found.capacity.memory_bytes), " of memory, ", format_decimal(found.allocated.cpus),
           " of ", format_decimal(found.capacity.cpus), " CPUs\n");
  TRY(options.json ? print_json(found) : print(found.running ? running : "bobbind is not running\n"));
  return found.running ? 0 : kStatusNotRunning;
}

}  // namespace bobbin::cli
