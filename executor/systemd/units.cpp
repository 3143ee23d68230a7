#include "executor/systemd/units.h"

#include <sys/un.h>
#include <sysexits.h>

#include "common/environment.h"
#include "common/packets.h"
#include "common/paths.h"
#include "common/process.h"

namespace bobbin::systemd {
namespace {

// A name that starts with '@' is abstract.
Result<Fd> connect_to_name(const std::string& name, int type) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name.size() >= sizeof address.sun_path) return fail_with_errno(ENAMETOOLONG, "connect to ", name);
  name.copy(address.sun_path, name.size());
  if (name.starts_with('@')) address.sun_path[0] = '\0';
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());
  Fd socket = TRY(own(::socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "socket"));
  TRY(check(connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), size), "connect to ", name));
  return socket;
}

}  // namespace

Result<Fd> call_for_start() {
  return connect_to_name(paths::daemon_directory() + "/start.sock", SOCK_STREAM);
}

bool is_supervised() { return !environment_variable("NOTIFY_SOCKET").empty(); }

Result<> notify_ready() {
  const std::string name = environment_variable("NOTIFY_SOCKET");
  if (name.empty()) return {};
  return context(connect_to_name(name, SOCK_DGRAM).and_then([](const Fd& socket) {
    return send_packet(socket, "READY=1");
  }),
                 "notify systemd");
}

int status_after(const Error& failure) {
  return failure.cause == Cause::kInterrupted ? EX_TEMPFAIL : EX_CONFIG;
}

}  // namespace bobbin::systemd
