#include "executor/daemon/runtime/service_socket.h"

#include <sys/un.h>
#include <unistd.h>

#include "common/paths.h"

namespace bobbin::daemon {
namespace {

// An address holds only 107 bytes, so it goes through the directory's descriptor.
Result<Fd> join_socket(const Container& service, decltype(&connect) join, int flags) {
  const Fd directory = TRY(open_services_directory());
  sockaddr_un address{AF_UNIX};
  text("/proc/self/fd/", directory.get(), "/", service.record.arrival, ".sock")
      .copy(address.sun_path, sizeof address.sun_path - 1);
  Fd made = TRY(own(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), "socket"));
  TRY(check(join(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
            "the service's socket"));
  return made;
}

}  // namespace

Result<Fd> open_services_directory() {
  return make_beneath(TRY(open_path(paths::daemon_directory(), kDirectory)), "services", 0700);
}

Result<Fd> listen_for_service(const Container& service) {
  remove_service_socket(service);
  Fd listener = TRY(join_socket(service, bind, 0));
  TRY(check(listen(listener.get(), SOMAXCONN), "listen"));
  return listener;
}

Result<Fd> connect_to_service(const Container& service) {
  return join_socket(service, connect, SOCK_NONBLOCK);
}

void remove_service_socket(const Container& service) {
  if (const auto directory = open_services_directory())
    unlinkat(directory->get(), text(service.record.arrival, ".sock").c_str(), 0);
}

}  // namespace bobbin::daemon
