// Starts bobbind for a client, with none of that client's descriptors, environment, signals or session.
#include <poll.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "common/process.h"
#include "executor/accounts/accounts.h"
#include "executor/admin/admin.h"
#include "executor/client/client.h"
#include "executor/client/configuration.h"
#include "executor/client/start_protocol.h"
#include "executor/systemd/units.h"

namespace bobbin::admin {
namespace {

// The daemon and later jobs should not live under the soft limits of whichever client came first.
Result<> reset_soft_limits() {
  constexpr rlim_t kUsualOpenFiles = 1024;
  for (const int resource : {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NPROC, RLIMIT_NOFILE}) {
    rlimit limit{};
    TRY(check(getrlimit(resource, &limit), "getrlimit"));
    const rlim_t wanted =
        resource == RLIMIT_NOFILE ? std::max(limit.rlim_cur, kUsualOpenFiles) : RLIM_INFINITY;
    limit.rlim_cur = std::min(wanted, limit.rlim_max);
    TRY(check(setrlimit(resource, &limit), "setrlimit"));
  }
  return {};
}

// As far as the caller's rights allow. Jobs inherit these too, and the caller may be a cron job run at idle
// priority.
void reset_priorities() {
  constexpr int kIoOfProcess = 1;
  const sched_param none{};
  sched_setscheduler(0, SCHED_OTHER, &none);
  setpriority(PRIO_PROCESS, 0, 0);
  syscall(SYS_ioprio_set, kIoOfProcess, 0, 0);
  if (const auto self = open_path("/proc/self", kDirectory)) (void)write_beneath(*self, "oom_score_adj", "0");
}

Result<> spawn_daemon() {
  const Fd program = TRY(open_path(paths::program("bobbind"), O_PATH));
  const Fd null = TRY(open_path("/dev/null", O_RDONLY));
  const Fd log = TRY(open_path(paths::daemon_log(), O_WRONLY | O_CREAT | O_APPEND, 0600));
  FdPair ready = TRY(make_pipe());
  const pid_t child = fork();
  TRY(check(child, "fork"));
  if (child == 0) {
    setsid();
    const auto failure =
        execute(program, {"bobbind", kReadyFlag}, {}, {null.get(), ready.second.get(), log.get()});
    (void)write_all(STDOUT_FILENO, encode_start_answer(failure));
    _exit(kStatusBobbinFailed);
  }
  ready.second.close();
  return decode_start_answer(TRY(read_all(ready.first, kMaxStartAnswerBytes)));
}

bool daemon_is_up() { return !client::daemon_is_down(client::connect_to_daemon()); }

// A daemon that systemd was starting anyway has not taken this call, and never answers it.
Result<> await_unit(const Fd& call) {
  constexpr int kLookEveryMs = 100;
  for (pollfd answered{call.get(), POLLIN, 0}; poll(&answered, 1, kLookEveryMs) <= 0;) {
    if (daemon_is_up()) return {};
  }
  const std::string answer = read_all(call, kMaxStartAnswerBytes).value_or("");
  if (!answer.empty()) return decode_start_answer(answer);
  return fail(Cause::kInterrupted, "it ended before it was ready; see `journalctl -u ", systemd::kUnit, "`");
}

}  // namespace

// Root gives up its rights before it touches anything in the service account's directories.
Result<> start_daemon(bool through_systemd) {
  reset_signals();
  reset_priorities();
  umask(077);
  TRY(reset_soft_limits());
  TRY(check(chdir("/"), "change to /"));
  const Service service = TRY(configured_service(TRY(client::read_config())));
  if (getuid() == 0) TRY(become_service(service));
  if (getuid() != service.uid)
    return fail(Cause::kDenied, "only root or the service account ", service.user, " may start it");
  const auto lock = open_path(paths::daemon_directory() + "/start.lock", O_RDWR | O_CREAT, 0600);
  if (!lock) return fail(Cause::kConfiguration, lock.error().message, "; run `bobbin setup` as root");
  TRY(check(TEMP_FAILURE_RETRY(flock(lock->get(), LOCK_EX)), "lock"));
  if (daemon_is_up()) return {};
  if (!through_systemd) return spawn_daemon();
  const auto call = systemd::call_for_start();
  return call ? await_unit(*call) : spawn_daemon();
}

// A dying daemon's socket may outlast its pipe by a moment. The pause also slows a loop of crashes.
Result<> keep_daemon() {
  constexpr int kTries = 20;
  if (!TRY(read_all(Fd(dup(STDIN_FILENO)), 16)).empty()) return {};
  for (int tries = 1;; ++tries) {
    usleep(250'000);
    auto started = start_daemon();
    if (started || started.error().cause != Cause::kInterrupted || tries == kTries) return started;
  }
}

}  // namespace bobbin::admin
