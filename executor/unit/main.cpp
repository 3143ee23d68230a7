// bobbin-unit: what systemd starts, as root. It is not setuid.
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cgroups/layout.h"
#include "common/environment.h"
#include "common/process.h"
#include "executor/accounts/accounts.h"
#include "executor/client/start_protocol.h"
#include "executor/systemd/units.h"

namespace bobbin::systemd {
namespace {

constexpr int kStartSocket = 3;

// The client whose call started the unit, if one did.
Fd take_caller() {
  pollfd waiting{kStartSocket, POLLIN, 0};
  if (environment_variable("LISTEN_FDS").empty() || poll(&waiting, 1, 0) <= 0) return {};
  return Fd(accept4(kStartSocket, nullptr, nullptr, SOCK_CLOEXEC));
}

std::vector<std::string> daemons_environment() {
  std::vector<std::string> kept;
  for (const char* name : {"NOTIFY_SOCKET", "JOURNAL_STREAM"}) {
    if (const std::string value = environment_variable(name); !value.empty())
      kept.push_back(text(name, "=", value));
  }
  return kept;
}

// The unit has no User=, so that the configuration alone names the service account.
Result<> become_daemon(const Fd& caller) {
  TRY(admin::become_service(TRY(admin::configured_service(TRY(Config::load())))));
  const Fd program = TRY(open_path(paths::program("bobbind"), O_PATH));
  const Fd null = TRY(open_path("/dev/null", O_RDWR));
  return execute(program, {"bobbind", kReadyFlag}, daemons_environment(),
                 {null.get(), (caller ? caller : null).get(), STDERR_FILENO});
}

// systemd removes a unit's cgroup once that is empty, and a cgroup with a process of its own cannot give
// controllers to its children. So one process waits in a leaf. Under cgroup v1 the unit has none in v2.
Result<> hold_cgroup() {
  const auto unit = cgroups::discover().and_then(
      [](const cgroups::Layout& layout) { return layout.front().open(text(kUnit, "-containers.service")); });
  if (!failed_with(unit, ENOENT) && !failed_with(unit, ENODEV)) {
    if (!unit) return Failure(unit.error());
    TRY(cgroups::Cgroup(TRY(make_beneath(unit->directory(), "holder", 0755)), cgroups::Version::kV2).enter());
  }
  TRY(notify_ready());
  while (true) pause();
}

}  // namespace
}  // namespace bobbin::systemd

int main(int count, char** arguments) {
  using namespace bobbin;
  const std::string_view role = count == 2 && systemd::is_supervised() ? arguments[1] : "";
  const Fd caller = systemd::take_caller();
  const Result<> ended = role == "daemon"       ? systemd::become_daemon(caller)
                         : role == "containers" ? systemd::hold_cgroup()
                                                : Result<>(fail("only systemd starts this program"));
  (void)write_all(STDERR_FILENO, text(printable(ended.error().message), "\n"));
  if (caller) (void)write_all(caller.get(), encode_start_answer(ended));
  return systemd::status_after(ended.error());
}
