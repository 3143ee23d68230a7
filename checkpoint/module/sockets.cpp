#include "checkpoint/module/sockets.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/un.h>

#include <ctime>
#include <map>

#include "helper/module/first_process.h"
#include "helper/module/movable_root.h"
#include "helper/shared/perform.h"

namespace bobbin::helper {
namespace {

using checkpoint::Connection;
using checkpoint::Endpoint;

template <class Address>
const Address& as(const sockaddr_storage& address) {
  return reinterpret_cast<const Address&>(address);
}

// On the wire, an IPv4 address in an IPv6 socket is plain IPv4.
Endpoint endpoint_of(const sockaddr_storage& address) {
  const in6_addr& six = as<sockaddr_in6>(address).sin6_addr;
  std::array<char, INET6_ADDRSTRLEN> name{};
  if (address.ss_family == AF_INET)
    inet_ntop(AF_INET, &as<sockaddr_in>(address).sin_addr, name.data(), name.size());
  else if (IN6_IS_ADDR_V4MAPPED(&six))
    inet_ntop(AF_INET, &six.s6_addr[12], name.data(), name.size());
  else
    inet_ntop(AF_INET6, &six, name.data(), name.size());
  return {name.data(), ntohs(as<sockaddr_in>(address).sin_port)};
}

// Unlike getpeername, SO_PEERNAME knows the peer of a connection that is still being made.
std::optional<Connection> connection_of(const Fd& socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (getsockopt(socket.get(), SOL_TCP, TCP_INFO, &info, &size) < 0 || info.tcpi_state == TCP_LISTEN ||
      info.tcpi_state == TCP_CLOSE)
    return std::nullopt;
  sockaddr_storage local{};
  sockaddr_storage peer{};
  size = sizeof local;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&local), &size);
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERNAME, &peer, &size) < 0) return std::nullopt;
  return Connection{endpoint_of(local), endpoint_of(peer)};
}

std::optional<Endpoint> sole_listener_of(const Fd& socket) {
  const auto has = [&](int option) {
    int value = 0;
    socklen_t size = sizeof value;
    return getsockopt(socket.get(), SOL_SOCKET, option, &value, &size) == 0 && value != 0;
  };
  sockaddr_storage local{};
  socklen_t size = sizeof local;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&local), &size);
  const bool is_tcp = local.ss_family == AF_INET || local.ss_family == AF_INET6;
  return is_tcp && has(SO_ACCEPTCONN) && !has(SO_REUSEADDR) ? std::optional(endpoint_of(local))
                                                            : std::nullopt;
}

// The errno of a trial, or 0.
int try_to_bind(const Endpoint& endpoint) {
  sockaddr_in four{AF_INET, htons(endpoint.port)};
  sockaddr_in6 six{AF_INET6, htons(endpoint.port)};
  inet_pton(AF_INET, endpoint.address.c_str(), &four.sin_addr);
  inet_pton(AF_INET6, endpoint.address.c_str(), &six.sin6_addr);
  const Fd trial(socket(endpoint.is_v6() ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int bound = endpoint.is_v6() ? bind(trial.get(), reinterpret_cast<sockaddr*>(&six), sizeof six)
                                     : bind(trial.get(), reinterpret_cast<sockaddr*>(&four), sizeof four);
  return bound == 0 ? 0 : errno;
}

// One whose server has hung up is no obstacle to CRIU.
bool leads_to_name_service(const Fd& socket) {
  sockaddr_un peer{};
  socklen_t size = sizeof peer - 1;
  pollfd hung_up{socket.get(), 0, 0};
  return getpeername(socket.get(), reinterpret_cast<sockaddr*>(&peer), &size) == 0 &&
         peer.sun_family == AF_UNIX && poll(&hung_up, 1, 0) == 0 &&
         std::ranges::any_of(kNameServices, [&](const char* directory) {
           return std::string_view(peer.sun_path).starts_with(text(directory, "/"));
         });
}

// A peer on loopback that has closed its end has nothing more to lose.
bool peer_has_closed(const Fd& socket) {
  pollfd closed{socket.get(), POLLRDHUP, 0};
  return poll(&closed, 1, 0) != 0;
}

std::string flow_of(const Endpoint& from, const Endpoint& to) { return text(from.str(), " to ", to.str()); }

using ConnectionVisitor = std::function<Result<>(const Held&, const Connection&)>;

Result<> visit_connections(const Job& job, const ConnectionVisitor& visit) {
  return visit_sockets(job, [&](const Held& held) {
    const auto found = connection_of(held.file);
    return found ? visit(held, *found) : Result<>();
  });
}

Result<std::map<std::string, Connection>> find_connections(const Job& job) {
  std::map<std::string, Connection> flows;
  TRY(visit_connections(job, [&](const Held& held, const Connection& each) -> Result<> {
    flows[flow_of(each.local, each.peer)] = {each.local, each.peer,
                                             each.peer.is_loopback() && peer_has_closed(held.file)};
    return {};
  }));
  for (auto& [flow, each] : flows)
    each.is_inside |= each.peer.is_loopback() && flows.contains(flow_of(each.peer, each.local));
  return flows;
}

}  // namespace

// CRIU saves all of a job's connections, or closes them all.
Result<SocketPlan> plan_sockets(const Job& job, op::Outside outside, bool last) {
  SocketPlan plan;
  TRY(visit_sockets(job, [&](const Held& held) -> Result<> {
    const uint64_t inode = leads_to_name_service(held.file) ? TRY(held.file.status()).st_ino : 0;
    if (inode != 0 && !contains(plan.name_services, inode)) plan.name_services.push_back(inode);
    if (const auto listener = sole_listener_of(held.file)) plan.sole_listeners.push_back(*listener);
    return {};
  }));
  const auto flows = TRY(find_connections(job));
  for (const auto& [flow, each] : flows) {
    if (!each.is_inside && outside != op::Outside::kKeep) continue;
    // With IP_FREEBIND a job can claim any address, and root would drop another host's packets.
    if (try_to_bind({each.local.address}) == EADDRNOTAVAIL)
      return fail(Cause::kDenied, "its connection from ", flow, " is from no address of this node's");
    plan.connections.push_back(each);
  }
  if (plan.connections.size() == flows.size()) return plan;
  if (outside == op::Outside::kLeave) plan.connections.clear();
  TRY(visit_connections(job, [&](const Held& held, const Connection& each) -> Result<> {
    const std::string flow = flow_of(each.local, each.peer);
    if (flows.contains(flow) && flows.at(flow).is_inside) return {};
    if (outside == op::Outside::kRefuse)
      return fail(Cause::kState, "a move would break its connection from ", flow,
                  "; --break-connections goes on");
    const sockaddr none{AF_UNSPEC};
    return last && !plan.connections.empty()
               ? check(connect(held.file.get(), &none, sizeof none), "reset ", flow)
               : Result<>();
  }));
  return plan;
}

void await_ports(const std::vector<Endpoint>& sole_listeners, int64_t saved_at) {
  constexpr int64_t kTimeWaitSeconds = 65;
  for (const Endpoint& each : sole_listeners) {
    while (std::abs(time(nullptr) - saved_at) < kTimeWaitSeconds && try_to_bind(each) == EADDRINUSE)
      poll(nullptr, 0, 500);
  }
}

template <>
Result<> perform(const Context& helper, const op::SilenceSockets& request, Call& /*call*/) {
  if (TRY(checkpoint::silence_of(request.id)).name.empty()) return {};
  const Record record = TRY(helper.records.read(request.id));
  const FirstProcess init = TRY(find_first_process(TRY(helper.cgroup_of(request.id)), record.uid));
  const Fd root =
      TRY(own(open(text("/proc/", init.pid, "/root").c_str(), O_PATH | O_CLOEXEC), "open its root"));
  return visit_connections(TRY(Job::of(init.pid, root)), [&](const Held& held, const Connection& /*each*/) {
    constexpr linger kNone{1, 0};
    if (held.file.status().map([](const auto& status) { return status.st_uid; }) != record.uid)
      return Result<>();
    return check(setsockopt(held.file.get(), SOL_SOCKET, SO_LINGER, &kNone, sizeof kNone), "set SO_LINGER");
  });
}

}  // namespace bobbin::helper
