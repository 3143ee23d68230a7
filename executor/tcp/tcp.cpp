#include "executor/tcp/tcp.h"

#include <netdb.h>

#include <memory>

namespace bobbin {
namespace {

using Found = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Result<Found> look_up(const std::string& host, uint16_t port) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), text(port).c_str(), &wanted, &found); code != 0)
    return fail("look up ", host, ": ", gai_strerror(code));
  return Found(found, freeaddrinfo);
}

Result<Fd> bind_to(const std::string& host, uint16_t port, int flags) {
  const Found found = TRY(look_up(host, port));
  Fd socket = TRY(own(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), "socket"));
  const int yes = 1;
  const int no = 0;
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
  TRY(check(bind(socket.get(), found->ai_addr, found->ai_addrlen), "bind"));
  TRY(check(listen(socket.get(), SOMAXCONN), "listen"));
  return socket;
}

}  // namespace

Result<Fd> listen_on(const Address& address, int flags) {
  auto socket = bind_to(address.host.empty() ? "::" : address.host, address.port, flags);
  if (address.host.empty() && failed_with(socket, EAFNOSUPPORT))
    socket = bind_to("0.0.0.0", address.port, flags);
  return context(std::move(socket), address.str());
}

Result<Fd> connect_to(const Address& address, const std::function<void(const Fd&)>& tune) {
  const Found found = TRY(look_up(address.host, address.port));
  int failure = 0;
  for (const addrinfo* each = found.get(); each != nullptr; each = each->ai_next) {
    Fd socket(::socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (socket && tune) tune(socket);
    if (socket && connect(socket.get(), each->ai_addr, each->ai_addrlen) == 0) return socket;
    failure = errno;
  }
  return fail_with_errno(failure, "connect to ", address.str());
}

}  // namespace bobbin
