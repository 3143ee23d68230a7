#include "executor/peers/tls.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "common/paths.h"
#include "executor/json/units.h"
#include "executor/tcp/tcp.h"

namespace bobbin::mover {
namespace {

using Settings = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;

std::string openssl_reason() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  return reason != nullptr ? reason : "";
}

Result<Settings> load_settings() {
  TRY(context(open_path(paths::node_credentials(), O_RDONLY),
              "this node is in no cluster: run `bobbin setup --checkpoints`"));
  Settings settings(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX* const all = settings.get();
  const std::string own = paths::node_credentials();
  if (all == nullptr || SSL_CTX_set_min_proto_version(all, TLS1_3_VERSION) != 1 ||
      SSL_CTX_use_certificate_file(all, own.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_use_PrivateKey_file(all, own.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_load_verify_file(all, paths::cluster_certificate().c_str()) != 1)
    return fail("load the certificates in ", paths::keys_directory(), ": ", openssl_reason(),
                "; run `bobbin setup --checkpoints`");
  SSL_CTX_set_verify(all, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_num_tickets(all, 0);
  return settings;
}

// Keep-alives find a dead link while both ends wait, as for room.
void tune(const Fd& socket, uint32_t timeout_ms) {
  auto set = [&](int level, int option, int value) {
    setsockopt(socket.get(), level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 1);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(std::min<uint32_t>(timeout_ms, INT32_MAX)));
}

void limit_reads(const Fd& socket, uint32_t timeout_ms) {
  const timeval limit{timeout_ms / 1000, timeout_ms % 1000 * 1000L};
  setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
}

Result<Fd> dial(const Address& peer, uint32_t timeout_ms) {
  auto socket = connect_to(peer, [&](const Fd& each) { tune(each, timeout_ms); });
  if (!failed_with(socket, ECONNREFUSED)) return socket;
  return fail(socket.error().message, "; is its daemon running, and set up with `--listen`?");
}

}  // namespace

TlsLink::TlsLink(Fd socket) : socket_(std::move(socket)), session_(nullptr, SSL_free) {}

Result<TlsLink> TlsLink::connect(const Address& peer, uint32_t timeout_ms) {
  TRY(load_settings());
  TlsLink link(TRY(dial(peer, timeout_ms)));
  TRY(context(link.shake_hands(true, timeout_ms), peer.str()));
  return link;
}

Result<TlsLink> TlsLink::accept(Fd socket, uint32_t timeout_ms) {
  tune(socket, timeout_ms);
  TlsLink link(std::move(socket));
  const std::string host = link.peer_host();
  TRY(context(link.shake_hands(false, timeout_ms), host));
  return link;
}

Result<> TlsLink::shake_hands(bool as_client, uint32_t timeout_ms) {
  session_.reset(SSL_new(TRY(load_settings()).get()));
  if (!session_ || SSL_set_fd(session_.get(), socket_.get()) != 1) return failure();
  limit_reads(socket_, timeout_ms);
  if ((as_client ? SSL_connect(session_.get()) : SSL_accept(session_.get())) != 1) return failure();
  limit_reads(socket_, 0);
  return {};
}

// A listener on both families sees an IPv4 caller as ::ffff:A.B.C.D.
std::string TlsLink::peer_host() const {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (getpeername(socket_.get(), generic, &size) == 0)
    getnameinfo(generic, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  const std::string name = host.data();
  return name.starts_with("::ffff:") && contains(name, '.') ? name.substr(name.rfind(':') + 1) : name;
}

Failure TlsLink::failure() const {
  const int number = errno == EAGAIN ? ETIMEDOUT : errno;
  if (const long verdict = session_ ? SSL_get_verify_result(session_.get()) : X509_V_OK;
      verdict != X509_V_OK) {
    return fail(Cause::kDenied, "its certificate is refused (", X509_verify_cert_error_string(verdict),
                "): a node enters a cluster with `bobbin setup --join`");
  }
  const std::string reason = openssl_reason();
  if (reason.empty() || reason.find("eof") != std::string::npos)
    return fail(Cause::kInterrupted, "the link to the other node is lost",
                reason.empty() && number != 0 ? text(": ", std::strerror(number)) : "");
  return fail(Cause::kDenied, "TLS: ", reason);
}

Result<> TlsLink::write(std::string_view bytes) {
  size_t count = 0;
  if (SSL_write_ex(session_.get(), bytes.data(), bytes.size(), &count) != 1) return failure();
  return {};
}

Result<> TlsLink::read(std::span<char> bytes) {
  for (size_t count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
    errno = 0;
    if (SSL_read_ex(session_.get(), bytes.data(), bytes.size(), &count) != 1) return failure();
  }
  return {};
}

// In TLS 1.3 a caller learns only from the first answer that its own certificate was accepted. So it pulls a
// container that does not exist, which also takes the other node's daemon to deny.
Result<> greet(const Address& peer, uint32_t timeout_ms) {
  TlsLink link = TRY(TlsLink::connect(peer, timeout_ms));
  const std::string nothing = "doctor-" + random_hex(32);
  auto sent = link.send(json::from(Greeting{.pull = Pull{nothing, nothing}}));
  const auto answer = link.receive();
  if (answer) return fail(peer.str(), ": it offers a container that cannot exist");
  if (answer.error().cause == Cause::kNoSuchContainer) return sent;
  return Failure(context(answer, peer.str()).error());
}

}  // namespace bobbin::mover
