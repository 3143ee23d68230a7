// The PMIx server listens on loopback, and waits for a caller's first words before it serves anyone else. So
// any local user could hang the service. The library has no hook for its listener, but it finds this accept()
// before the C library's.
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "executor/service/socket_owner.h"

namespace {

using namespace bobbin::service;

bool comes_from_this_user(int socket) {
  const auto ends = ends_of(socket);
  if (!ends) return false;
  const auto owner = owner_by_netlink(*ends);
  return (owner ? owner : owner_by_table(*ends)) == getuid();
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved
extern "C" int accept(int listener, sockaddr* address, socklen_t* size) {
  const int socket = accept4(listener, address, size, 0);
  if (socket < 0 || comes_from_this_user(socket)) return socket;
  // Each release of PMIx closes its listener on one error or another. All shrug off a caller that has hung
  // up.
  close(socket);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) < 0) return -1;
  close(ends[1]);
  return ends[0];
}
