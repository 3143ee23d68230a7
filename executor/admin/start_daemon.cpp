// Starts bobbind for a client, with none of that client's descriptors, environment, signals or session.
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "common/process.h"
#include "executor/admin/accounts.h"
#include "executor/admin/admin.h"
#include "executor/client/client.h"
#include "executor/client/start_protocol.h"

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

}  // namespace

// Root gives up its rights before it touches anything in the service account's directories.
Result<> start_daemon() {
  reset_signals();
  umask(077);
  TRY(reset_soft_limits());
  TRY(check(chdir("/"), "change to /"));
  const Service service = TRY(configured_service(TRY(Config::load())));
  if (getuid() == 0) TRY(become_service(service));
  if (getuid() != service.uid)
    return fail(Cause::kDenied, "only root or the service account ", service.user, " may start it");
  const auto lock = open_path(paths::daemon_directory() + "/start.lock", O_RDWR | O_CREAT, 0600);
  if (!lock) return fail(Cause::kConfiguration, lock.error().message, "; run `bobbin setup` as root");
  TRY(check(TEMP_FAILURE_RETRY(flock(lock->get(), LOCK_EX)), "lock"));
  if (!client::daemon_is_down(client::connect_to_daemon())) return {};
  return spawn_daemon();
}

}  // namespace bobbin::admin
