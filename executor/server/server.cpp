#include "executor/server/server.h"

#include <unistd.h>

#include "common/paths.h"
#include "common/socket.h"
#include "executor/api/managers_socket.h"
#include "executor/api/types.h"
#include "executor/server/connection.h"
#include "executor/server/interfaces.h"
#include "executor/server/user_sockets.h"

namespace bobbin {
namespace {

using std::chrono::milliseconds;

// Ordinary users cannot use up the descriptors that the NodeManager needs.
constexpr int kMaxConnectionsPerUser = 64;
constexpr int kMaxUserConnections = 512;
constexpr size_t kMaxConnectionsPerGuest = 4;
constexpr size_t kMaxUnclosed = 1024;
constexpr size_t kMaxUnreadBytesPerUser = 16 << 20;
constexpr int kAcceptsPerTurn = 16;
constexpr uid_t kNotKnownYet = -1;

struct ServiceInfo {
  std::string vendor = "Bobbin";
  std::string product = "bobbind";
  std::string version = paths::kVersion;
  std::string url;
  std::vector<std::string> interfaces;
  BOBBIN_FIELDS(vendor, product, version, url, interfaces)
};

struct InterfaceName {
  std::string interface;
  BOBBIN_FIELDS(interface)
};

json::Value single(std::string key, std::string_view value) {
  return json::Value(json::Object{{std::move(key), json::from(std::string(value))}});
}

void refuse_as_service(const Call& call, std::string_view error, std::string key, std::string_view value) {
  call.respond({single(std::move(key), value.substr(0, 255)), false, text("org.varlink.service.", error)});
}

Result<Fd> listen_at(const varlink::Address& address, mode_t mode) {
  Fd socket = TRY(own(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket"));
  unlinkat(address.directory.get(), split_path(address.name.sun_path).name.c_str(), 0);
  const mode_t usual = umask(~mode & ACCESSPERMS);
  const auto bound = check(bind(socket.get(), address.get(), sizeof address.name), "make the socket in ",
                           paths::run_directory());
  umask(usual);
  TRY(bound);
  TRY(check(::listen(socket.get(), SOMAXCONN), "listen"));
  return socket;
}

}  // namespace

Server::Server(Loop& loop) : loop_(loop) { add_introspection(); }

void Server::add_introspection() {
  add_interface("org.varlink.service", interface_description("org.varlink.service"));
  add_method<api::Nothing>("org.varlink.service.GetInfo", Access::kAnyone,
                           [this](const Call& call, api::Nothing /*none*/) {
                             ServiceInfo info;
                             for (const auto& [name, description] : interfaces_)
                               info.interfaces.push_back(name);
                             call.reply(json::from(info));
                             return Result<>();
                           });
  add_method<InterfaceName>("org.varlink.service.GetInterfaceDescription", Access::kAnyone,
                            [this](const Call& call, const InterfaceName& asked) {
                              const auto found = interfaces_.find(asked.interface);
                              found != interfaces_.end() ? call.reply(single("description", found->second))
                                                         : refuse_as_service(call, "InterfaceNotFound",
                                                                             "interface", asked.interface);
                              return Result<>();
                            });
}

// Anyone may connect; what a caller may do is decided for each call.
Result<> Server::listen() {
  managers_.socket = Watch(loop_, TRY(listen_at(TRY(varlink::managers_address()), 0600)));
  public_.socket = Watch(loop_, TRY(listen_at(TRY(varlink::daemon_address()), 0666)));
  await_callers(managers_);
  await_callers(public_);
  return {};
}

void Server::adopt(Fd listener) {
  private_ = true;
  fcntl(listener.get(), F_SETFL, O_NONBLOCK);
  managers_.socket = Watch(loop_, std::move(listener));
  accept_some(managers_);
}

void Server::await_callers(Listener& listener) {
  listener.socket.once(Watch::For::kRead, [this, &listener] {
    if (&listener == &managers_) return accept_some(listener);
    turns_.add(kNotKnownYet, [this, &listener] { accept_some(listener); });
  });
}

// Even a connection that is refused may have to wait to be closed.
void Server::accept_some(Listener& listener) {
  auto rest = [&] {
    listener.again = Timer(loop_, milliseconds(250), [this, &listener] { await_callers(listener); });
  };
  if (&listener == &public_ && user_sockets::unclosed_in_all() >= kMaxUnclosed) return rest();
  for (int count = 0; count < kAcceptsPerTurn; ++count) {
    auto socket = own(accept4(listener.socket.fd().get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK),
                      "accept a connection");
    if (failed_with(socket, EAGAIN)) break;
    if (!socket) {
      log_line(socket.error().message);
      return rest();
    }
    admit(std::move(*socket));
  }
  await_callers(listener);
}

Result<> Server::check_room_for(uid_t user) {
  if (user_connections_ < kMaxUserConnections && connections_of_[user] < kMaxConnectionsPerUser) return {};
  return fail(Cause::kDenied, "too many connections: the limit is ", kMaxConnectionsPerUser,
              " for a user, and ", kMaxUserConnections, " for all users");
}

void Server::admit(Fd socket) {
  const auto peer = peer_of(socket);
  if (!peer) return user_sockets::hang_up(kNotKnownYet, std::move(socket));
  const uid_t uid = peer->uid;
  if (private_ || uid == 0 || uid == geteuid()) return serve(std::move(socket), *peer, true, [] {});
  const std::string guest = guest_name_ ? guest_name_(*peer) : "";
  if (!guest.empty() && guests_.count(guest) < kMaxConnectionsPerGuest)
    return serve(std::move(socket), *peer, false,
                 [this, place = guests_.insert(guest)] { guests_.erase(place); });
  if (const auto room = check_room_for(uid); !room) {
    (void)send_bytes(socket, varlink::frame(varlink::to_response(room.error())), {}, MSG_DONTWAIT);
    return user_sockets::hang_up(uid, std::move(socket));
  }
  ++user_connections_;
  ++connections_of_[uid];
  serve(std::move(socket), *peer, false, [this, uid] {
    --user_connections_;
    --connections_of_[uid];
  });
}

void Server::serve(Fd socket, const ucred& peer, bool from_manager, Action closed) {
  const auto connection =
      std::make_shared<Connection>(loop_, std::move(socket), peer, from_manager ? nullptr : &turns_);
  connections_[connection.get()] = connection;
  connection->serve([this](const Call& call, const varlink::Request& request) { dispatch(call, request); },
                    [this, closed = std::move(closed), key = connection.get()] {
                      closed();
                      connections_.erase(key);
                    });
}

Result<> Server::check_unread_of(uid_t user) const {
  size_t unread = 0;
  for (const auto& [connection, owner] : connections_)
    unread += connection->is_of(user) ? connection->unread() : 0;
  if (unread <= kMaxUnreadBytesPerUser) return {};
  return fail(Cause::kDenied, "too many answers are unread: the limit is ", kMaxUnreadBytesPerUser,
              " bytes for a user");
}

void Server::dispatch(const Call& call, const varlink::Request& request) const {
  const auto found = methods_.find(request.method);
  if (found == methods_.end()) {
    const std::string interface = request.method.substr(0, request.method.rfind('.'));
    return interfaces_.contains(interface)
               ? refuse_as_service(call, "MethodNotFound", "method", request.method)
               : refuse_as_service(call, "InterfaceNotFound", "interface", interface);
  }
  if (found->second.access == Access::kManagers && !call.from_manager()) {
    return call.refuse(
        {text("permission denied: only root and the service account may call ", request.method), 0,
         Cause::kDenied});
  }
  if (!call.from_manager()) {
    if (const auto read = check_unread_of(call.peer().uid); !read) return call.refuse(read.error());
  }
  if (const auto handled = found->second.handler(call, request.parameters); !handled)
    call.refuse(handled.error());
}

}  // namespace bobbin
