// bobbind: all of Bobbin's policy and state, in one event loop, as the service account.
#include <sched.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "common/paths.h"
#include "executor/client/configuration.h"
#include "executor/client/start_protocol.h"
#include "executor/confine/programs.h"
#include "executor/daemon/methods/methods.h"
#include "executor/daemon/runtime/spawner.h"
#include "executor/server/interfaces.h"
#include "executor/systemd/units.h"

namespace bobbin::daemon {
namespace {

constexpr std::string_view kUsage =
    "usage: bobbind [--version]\n\n"
    "Runs Bobbin's daemon in the foreground, as the service account. Clients start it when they need it;\n"
    "see `bobbin daemon --help`.\n";

// The lock that counts is on the directory, which no one deletes by mistake. A daemon that has just been
// killed may hold it for a moment after its socket has closed.
Result<FdPair> become_the_only_daemon() {
  constexpr int kTries = 400;
  Fd lock = TRY(context(open_path(paths::daemon_lock(), O_RDWR | O_CREAT, 0600),
                        "bobbind runs only as the service account, after `bobbin setup`"));
  Fd directory = TRY(open_path(paths::daemon_directory(), kDirectory));
  for (int tries = 0;
       flock(directory.get(), LOCK_EX | LOCK_NB) < 0 || flock(lock.get(), LOCK_EX | LOCK_NB) < 0; ++tries) {
    if (tries == kTries)
      return Failure(Error{"another bobbind is running: `bobbin daemon stop` ends it", kAnotherDaemon});
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  // This kind of lock names its holder, to whoever must stop a daemon that has lost its sockets.
  const struct flock whole { .l_type = F_WRLCK };
  fcntl(lock.get(), F_SETLK, &whole);
  return FdPair{std::move(directory), std::move(lock)};
}

// With its lock file and its socket gone, no one could reach or stop it. The next command starts another.
void end_if_lost(Loop& loop, const Fd& lock) {
  const bool reachable = access(text(paths::run_directory(), "/", paths::kSocketName).c_str(), F_OK) == 0;
  if (const auto status = lock.status(); status && status->st_nlink == 0 && !reachable) {
    log_line("bobbind stops, since its lock and its socket have been deleted; containers keep running");
    _exit(kStatusBobbinFailed);
  }
  run_after(loop, std::chrono::seconds(1), [&] { end_if_lost(loop, lock); });
}

// The client that started the daemon may have been pinned for its own job's sake. Returns the old limit on
// open files.
rlimit prepare_process() {
  umask(077);
  (void)signal(SIGCHLD, SIG_IGN);
  (void)signal(SIGPIPE, SIG_IGN);
  (void)signal(SIGHUP, SIG_IGN);
  (void)signal(SIGXFSZ, SIG_IGN);
  const std::vector<uint64_t> every_cpu(128, ~uint64_t{0});
  syscall(SYS_sched_setaffinity, 0, every_cpu.size() * sizeof(uint64_t), every_cpu.data());
  syscall(SYS_set_mempolicy, 0, nullptr, 0);
  rlimit open_files{};
  getrlimit(RLIMIT_NOFILE, &open_files);
  const rlimit raised{open_files.rlim_max, open_files.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  return open_files;
}

// A service's children may be beneath a NodeManager's cgroup, anywhere in a hierarchy.
Result<> confine_self(const Settings& settings, const cgroups::Layout& layout) {
  std::vector<std::string> own = {paths::daemon_directory(), paths::run_directory()};
  for (const cgroups::Hierarchy& hierarchy : layout) own.push_back(hierarchy.mount);
  return context(confine::as_daemon(std::move(own), settings.listen || settings.metrics),
                 "confine the daemon");
}

void add_methods(Server& server, Node& node) {
  server.add_interface(api::kContainers, interface_description(api::kContainers));
  add_run_method(server, node);
  add_query_methods(server, node);
  add_control_methods(server, node);
  add_resource_methods(server, node);
  add_children_methods(server, node);
  add_docker_methods(server, node);
  add_nodemanager_methods(server, node);
  add_move_methods(server, node);
}

// Nothing needs doing at the end: stopping is no different from being killed, which must lose nothing.
Result<> serve(bool supervised, const Action& ready) {
  if (getuid() == 0 || geteuid() == 0)
    return fail(Cause::kDenied, "bobbind never runs as root: use `bobbin daemon start`");
  const rlimit open_files = prepare_process();
  Fd spawner = TRY(spawner::fork_off());
  const Settings settings = TRY(Settings::from(TRY(client::read_config())));
  const FdPair locks = TRY(become_the_only_daemon());
  const cgroups::Layout layout = TRY(cgroups::discover());
  TRY(confine_self(settings, layout));
  Loop loop;
  const Watch spawners_end = spawner::watch(loop, std::move(spawner));
  Store store = TRY(Store::open(paths::daemon_directory() + "/state.db"));
  Registry registry(store);
  TRY(registry.load());
  if (registry.may_lack_containers()) keep_lost_checkpoints(registry);
  HelperLink helper(loop, open_files);
  TRY(helper.start());
  Standby standby(supervised);
  Node node(loop, settings, store, registry, helper, layout, standby);
  TRY(node.recover());
  Server server(loop);
  add_methods(server, node);
  TRY(server.listen());
  log_line(text("bobbind ", paths::kVersion, " is ready, with ", registry.all().size(), " containers"),
           Level::kInfo);
  end_if_lost(loop, locks.second);
  ready();
  loop.run();
  standby.dismiss();
  log_line("bobbind stops; containers keep running", Level::kInfo);
  _exit(0);
}

// The starter reads to the end of this pipe, so no child may inherit it.
Fd take_starters_pipe() {
  Fd pipe(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return pipe;
}

void report(Fd pipe, const Result<>& started) {
  if (pipe) (void)write_all(pipe.get(), encode_start_answer(started));
}

}  // namespace
}  // namespace bobbin::daemon

int main(int count, char** arguments) {
  using namespace bobbin;
  const std::string_view flag = count > 1 ? arguments[1] : "";
  if (flag == "--version") return write_all(STDOUT_FILENO, text("bobbind ", paths::kVersion, "\n")) ? 0 : 1;
  if (flag == "--help") return write_all(STDOUT_FILENO, daemon::kUsage) ? 0 : 1;
  if (count > 2 || (count == 2 && flag != kReadyFlag)) {
    (void)write_all(STDERR_FILENO, daemon::kUsage);
    return kStatusBobbinFailed;
  }
  Fd starter = flag == kReadyFlag ? daemon::take_starters_pipe() : Fd();
  const auto served = daemon::serve(systemd::is_supervised(), [&] {
    if (const auto told = systemd::notify_ready(); !told) log_line(told.error().message);
    daemon::report(std::exchange(starter, {}), {});
  });
  log_line(served.error().message, Level::kError);
  daemon::report(std::move(starter), served);
  return systemd::is_supervised() ? systemd::status_after(served.error()) : kStatusBobbinFailed;
}
