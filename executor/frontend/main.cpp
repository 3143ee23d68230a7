// container-executor: takes Hadoop's arguments, asks the daemon, and answers with Hadoop's exit codes.
// It has no privilege. Hadoop sometimes calls it with a job's environment, so it is static, and drops that.
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "common/paths.h"
#include "executor/client/client.h"
#include "executor/frontend/host.h"

namespace bobbin::frontend {
namespace {

constexpr std::string_view kUsage =
    R"(Bobbin's container-executor. A NodeManager calls it; people use `bobbin`.

usage: container-executor --checksetup
       container-executor RUNAS USER 0 APP CID TOKENS LOCAL_DIRS LOG_DIRS JAVA [ARG...]     localize
       container-executor RUNAS USER 1 APP CID WORKDIR SCRIPT TOKENS                        launch
                          [--http | --https KEYSTORE TRUSTSTORE]
                          PIDFILE LOCAL_DIRS LOG_DIRS cgroups=(none|LIST) [TC_FILE]
       container-executor RUNAS USER 2 PID SIGNAL                                           signal
       container-executor RUNAS USER 3 PATH [BASE...]                                       delete
       container-executor RUNAS USER 4 ...as for 1, with DOCKER_FILE in place of cgroups=   launch in Docker
       container-executor RUNAS USER 5 DIR                                                  list
       container-executor RUNAS USER 6 APP LOCAL_DIRS                                       sync sysfs
       container-executor --run-docker DOCKER_FILE
       container-executor --inspect-docker-container --format=TEMPLATE CID
       container-executor --remove-docker-container [HIERARCHY] CID
       container-executor --run-runc-container FILE
       container-executor --reap-runc-layer-mounts COUNT
       container-executor --tc-(modify-state|read-state|read-stats) TC_FILE
       container-executor --exec-container FILE
       container-executor --mount-cgroups HIERARCHY CONTROLLERS=PATH...
       container-executor --module-gpu --container_id CID [--excluded_gpus MINOR,...]
       container-executor --module-fpga --container_id CID [--excluded_fpgas MINOR,...]
       container-executor --module-devices --container_id CID [--allowed_devices MAJOR:MINOR,...]
                          [--excluded_devices (c|b)-MAJOR:MINOR-rwm,...]
)";

// systemd signals every process of a unit that it stops. If this one ended first, the NodeManager would take
// that for the job's end, and kill the job. So another's signal ends it only together with the NodeManager,
// whose own signal cancels the call.
void stay_while_the_nodemanager_does() {
  static const pid_t nodemanager = getppid();
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int number, siginfo_t* sent, void*) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (sent->si_pid == nodemanager || getppid() != nodemanager) _exit(128 + number);
  };
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

Result<int> run(const Words& words) {
  if (words.empty()) return write_all(STDERR_FILENO, kUsage).map([] { return int{kBadArguments}; });
  if (words == Words{"--help"}) return write_all(STDOUT_FILENO, kUsage).map([] { return 0; });
  if (words == Words{"--version"})
    return write_all(STDOUT_FILENO, text("container-executor (Bobbin) ", paths::kVersion, "\n")).map([] {
      return 0;
    });
  const Form form = TRY(parse_form(words));
  if (!std::holds_alternative<Localize>(form)) clearenv();
  // A person may be at the terminal of these two.
  if (!std::holds_alternative<CheckSetup>(form) && !std::holds_alternative<ExecContainer>(form))
    stay_while_the_nodemanager_does();
  return std::visit([](const auto& each) { return perform(each); }, form);
}

}  // namespace
}  // namespace bobbin::frontend

int main(int count, char** arguments) {
  using namespace bobbin;
  client::occupy_standard_streams();
  (void)signal(SIGPIPE, SIG_IGN);  // the NodeManager may have died since it made the call
  const auto status = frontend::run({arguments + std::min(count, 1), arguments + count});
  if (status) return *status;
  frontend::remark(status.error().message);
  return frontend::exit_code_of(status.error());
}
