#include "executor/service/peers.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <thread>

#include "executor/tcp/tcp.h"

namespace bobbin::service {
namespace {

using std::chrono::milliseconds;

constexpr std::string_view kProtocol = "bobbin-peers-1";
constexpr int kMaxUnproven = 2 * kMaxPeers;
constexpr time_t kHandshakeSeconds = 10;
constexpr milliseconds kLongestRetry{500};

std::string keyed_digest(std::string_view key, std::string_view message) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(message.data()), message.size(),
       reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return digest;
}

unsigned copy_key(SSL* session, unsigned char* key, unsigned room) {
  const auto* own = static_cast<const std::string*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(session)));
  return own->copy(reinterpret_cast<char*>(key), room);
}

Result<SSL_CTX*> make_context(std::string& key) {
  SSL_CTX* context = SSL_CTX_new(TLS_method());
  if (context == nullptr || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") != 1)
    return fail("OpenSSL does not offer TLS 1.3");
  SSL_CTX_set_app_data(context, &key);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_psk_server_callback(context, [](SSL* session, const char* /*identity*/, unsigned char* out,
                                              unsigned room) { return copy_key(session, out, room); });
  SSL_CTX_set_psk_client_callback(context, [](SSL* session, const char* /*hint*/, char* identity,
                                              unsigned identity_room, unsigned char* out, unsigned room) {
    identity[kProtocol.copy(identity, identity_room - 1)] = '\0';
    return copy_key(session, out, room);
  });
  return context;
}

// No authority is trusted, so a certificate can never take the key's place.
int connect_with_key(SSL* session) {
  SSL_set_verify(session, SSL_VERIFY_PEER, nullptr);
  return SSL_connect(session);
}

void set_option(const Fd& socket, int level, int name, const auto& value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

class Stream {
 public:
  // The kernel of a paused peer still answers the probes. A dead node is noticed within a minute.
  Stream(SSL_CTX* context, Fd socket) : socket_(std::move(socket)), session_(SSL_new(context), SSL_free) {
    set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket_, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket_, IPPROTO_TCP, TCP_KEEPIDLE, 15);
    set_option(socket_, IPPROTO_TCP, TCP_KEEPINTVL, 5);
    if (session_) SSL_set_fd(session_.get(), socket_.get());
  }

  void set_patience(time_t seconds) const {
    set_option(socket_, SOL_SOCKET, SO_RCVTIMEO, timeval{seconds, 0});
  }
  bool shake_hands(int (*side)(SSL*)) const {
    return session_ && retry([&] { return side(session_.get()); });
  }
  bool was_refused() const { return session_ && SSL_get_shutdown(session_.get()) == SSL_RECEIVED_SHUTDOWN; }

  Result<> write(std::string_view message) const {
    const uint32_t size = htonl(message.size());
    const std::string frame =
        text(std::string_view(reinterpret_cast<const char*>(&size), sizeof size), message);
    if (retry([&] { return SSL_write(session_.get(), frame.data(), static_cast<int>(frame.size())); }))
      return {};
    return fail("the connection broke");
  }

  Result<std::string> read() const {
    uint32_t size = 0;
    TRY(fill(reinterpret_cast<char*>(&size), sizeof size));
    if (ntohl(size) > kMaxPeerMessageBytes)
      return fail("it sent more than the limit of ", kMaxPeerMessageBytes, " bytes");
    std::string message(ntohl(size), '\0');
    TRY(fill(message.data(), message.size()));
    return message;
  }

 private:
  // A pause interrupts a call that has a time-out.
  static bool retry(const std::function<int()>& call) {
    while (true) {
      errno = 0;
      if (call() > 0) return true;
      if (errno != EINTR) return false;
    }
  }

  Result<> fill(char* buffer, size_t size) const {
    for (size_t done = 0, got = 0; done < size; done += got) {
      if (!retry([&] { return SSL_read_ex(session_.get(), buffer + done, size - done, &got); }))
        return fail("the connection closed");
    }
    return {};
  }

  Fd socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> session_;
};

Result<> detach(const Action& work) {
  try {
    std::thread(work).detach();
  } catch (const std::system_error& error) {
    return fail("start a thread: ", error.what());
  }
  return {};
}

}  // namespace

Result<> Peers::open(std::string_view list, const std::string& secret, Observer observer) {
  addresses_ = TRY(parse_peers(list));
  TRY(check_secret(secret));
  observer_ = std::move(observer);
  std::string listed(kProtocol);
  for (const Address& each : addresses_) listed += "," + each.str();
  key_ = keyed_digest(secret, listed);
  context_ = TRY(make_context(key_));
  std::vector<std::string> failures;
  while (!listener_ && failures.size() < size()) {
    auto bound = listen_on(addresses_[failures.size()]);
    bound ? void(listener_ = std::move(*bound)) : failures.push_back(bound.error().message);
  }
  if (!listener_) return fail("cannot listen on any of the peers' addresses: ", join(failures, "; "));
  own_index_ = failures.size();
  queues_.resize(size());
  for (uint32_t peer = 0; peer < size(); ++peer) {
    if (peer != own_index_) TRY(detach([this, peer] { lose(peer, send_all(peer).error()); }));
  }
  return detach([this] { accept_all(); });
}

std::string Peers::common_name(std::string_view label) const {
  uint64_t number = 0;
  std::memcpy(&number, keyed_digest(key_, label).data(), sizeof number);
  return text(be64toh(number));
}

void Peers::send(uint32_t peer, std::string message) {
  Queue& queue = queues_.at(peer);
  const std::lock_guard lock(queue.mutex);
  ++unsent_;
  queue.messages.push_back(std::move(message));
  queue.filled.notify_one();
}

// Returns only on failure. It waits for a peer that has yet to be launched, however long that takes.
Result<> Peers::send_all(uint32_t peer) {
  std::optional<Stream> stream;
  for (milliseconds delay(5); !stream; delay = std::min(2 * delay, kLongestRetry)) {
    if (auto socket = connect_to(addresses_[peer])) {
      Stream fresh(context_, std::move(*socket));
      if (fresh.shake_hands(connect_with_key) && fresh.write(text(own_index_)) && fresh.read()) {
        stream = std::move(fresh);
      } else if (fresh.was_refused()) {
        return fail("it has another secret, or another list of peers");
      }
    }
    if (!stream) std::this_thread::sleep_for(delay);
  }
  for (Queue& queue = queues_[peer];; --unsent_) {
    std::unique_lock lock(queue.mutex);
    queue.filled.wait(lock, [&] { return !queue.messages.empty(); });
    const std::string message = std::move(queue.messages.front());
    queue.messages.pop_front();
    lock.unlock();
    TRY(stream->write(message));
  }
}

void Peers::accept_all() {
  while (true) {
    Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket) std::this_thread::sleep_for(kLongestRetry);
    if (!socket || unproven_ >= kMaxUnproven) continue;
    ++unproven_;
    const auto shared = std::make_shared<Fd>(std::move(socket));
    if (!detach([this, shared] { receive_all(std::move(*shared)); })) --unproven_;
  }
}

// The first message says which peer it is, and an empty one answers it.
void Peers::receive_all(Fd socket) {
  const Stream stream(context_, std::move(socket));
  stream.set_patience(kHandshakeSeconds);
  const std::string greeting = stream.shake_hands(SSL_accept) ? stream.read().value_or("") : "";
  --unproven_;
  const uint32_t peer = parse_number<uint32_t>(greeting).value_or(size());
  if (peer >= size() || peer == own_index_ || !stream.write("")) return;
  stream.set_patience(0);
  while (true) {
    auto message = stream.read();
    if (!message) return lose(peer, message.error());
    mailbox_.post([this, peer, heard = std::move(*message)] { observer_.heard(peer, heard); });
  }
}

void Peers::lose(uint32_t peer, const Error& error) {
  mailbox_.post([this, peer, error] { observer_.lost(peer, error.message); });
}

}  // namespace bobbin::service
