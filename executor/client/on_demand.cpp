// Starting the daemon for a client. The clients are static programs, which cannot look up accounts, so
// bobbin-admin does the work.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/paths.h"
#include "common/process.h"
#include "executor/client/client.h"
#include "executor/client/start_protocol.h"

namespace bobbin::client {

bool is_manager() {
  struct stat run_directory {};
  return geteuid() == 0 ||
         (stat(paths::run_directory().c_str(), &run_directory) == 0 && run_directory.st_uid == geteuid());
}

Result<> start_daemon() {
  if (access(paths::run_directory().c_str(), F_OK) < 0 && errno == ENOENT &&
      access(paths::config_file().c_str(), F_OK) == 0) {
    return fail(Cause::kConfiguration, "Bobbin is not set up, for ", paths::run_directory(),
                " is missing: run `bobbin setup` as root");
  }
  if (!is_manager() && access(paths::config_file().c_str(), F_OK) == 0) {
    return fail(Cause::kDenied,
                "the daemon is not running, and only root or the service account may start it: `sudo bobbin "
                "daemon start`");
  }
  const Fd program = TRY(open_path(paths::internal_program("bobbin-admin"), O_PATH));
  const Fd null = TRY(open_path("/dev/null", O_RDWR));
  FdPair answer = TRY(make_pipe());
  const pid_t child = fork();
  TRY(check(child, "fork"));
  if (child == 0) {
    (void)execute(program, {"bobbin-admin", kStartDaemonCommand}, {},
                  {null.get(), answer.second.get(), null.get()});
    _exit(kStatusBobbinFailed);
  }
  answer.second.close();
  const auto said = read_all(answer.first, kMaxStartAnswerBytes);
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return context(decode_start_answer(said.value_or("")), "start the daemon");
}

}  // namespace bobbin::client
