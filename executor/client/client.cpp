#include "executor/client/client.h"

#include <poll.h>
#include <unistd.h>

#include <ctime>

#include "common/paths.h"
#include "common/socket.h"
#include "executor/api/managers_socket.h"

namespace bobbin::client {
namespace {

constexpr int kLongestReconnectMs = 2000;
constexpr int kQuietAttempts = 8;
constexpr int kLookAtSilenceMs = 2000;
constexpr size_t kMaxResponseBytes = 1 << 30;
// A daemon that dies this often on one call, each time within moments, is dying of that call.
constexpr int kMaxQuickLosses = 200;

bool send_all(const Fd& socket, std::string_view bytes, std::span<const int> descriptors) {
  for (; !bytes.empty(); descriptors = {}) {
    const auto sent = send_bytes(socket, bytes, descriptors);
    if (!sent) return false;
    bytes.remove_prefix(*sent);
  }
  return true;
}

// The service account could point the socket's name at a service that trusts root, so the peer is checked.
Result<Fd> connect_to(const varlink::Address& address) {
  Fd socket = TRY(own(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  TRY(check(TEMP_FAILURE_RETRY(::connect(socket.get(), address.get(), sizeof address.name)),
            "connect to the daemon in ", paths::run_directory()));
  if (TRY(peer_of(socket)).uid != TRY(address.directory.status()).st_uid) {
    return fail("the socket in ", paths::run_directory(),
                " is not served by that directory's owner: run `bobbin doctor`");
  }
  return socket;
}

bool is_stopped(const Fd& socket) {
  const auto daemon = peer_of(socket);
  const std::string status =
      daemon ? read_path(text("/proc/", daemon->pid, "/status"), 1 << 16).value_or("") : "";
  return keyed_line(status, "State:").value_or("").starts_with('T');
}

}  // namespace

void occupy_standard_streams() {
  for (int stream = 0; stream < 3; ++stream) {
    if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) _exit(kStatusBobbinFailed);
  }
}

// A daemon of an earlier release has only the one socket.
Result<Fd> connect_to_daemon() {
  if (is_manager()) {
    if (auto connection = varlink::managers_address().and_then(connect_to)) return connection;
  }
  return varlink::daemon_address().and_then(connect_to);
}

bool daemon_is_down(const Result<Fd>& connection) {
  return failed_with(connection, ENOENT) || failed_with(connection, ECONNREFUSED);
}

Result<json::Value> Client::call_json(std::string_view method, json::Value parameters,
                                      const CallOptions& options) {
  const std::string name = contains(method, '.') ? std::string(method) : text(api::kContainers, ".", method);
  const std::string request =
      varlink::frame(varlink::Request{name, std::move(parameters), bool(options.on_reply)});
  repeated_ = false;
  for (int quick_losses = 0; quick_losses < kMaxQuickLosses; repeated_ = true) {
    if (!socket_) TRY(connect(options));
    const time_t sent_at = time(nullptr);
    auto answer = exchange(request, options);
    if (!answer || !*answer) {
      socket_.close();
      input_.clear();
    }
    if (auto response = TRY(std::move(answer))) {
      if (response->error) return Failure(varlink::to_error(*response));
      return std::move(response->parameters);
    }
    quick_losses = time(nullptr) - sent_at > 2 ? 0 : quick_losses + 1;
  }
  return fail(Cause::kInterrupted, "the daemon keeps closing the connection; see ", paths::daemon_log());
}

// A call that was under way waits for the daemon to come back, however long that takes: its job is still
// running.
Result<> Client::connect(const CallOptions& options) {
  for (int attempt = 0;; attempt = std::min(attempt + 1, kMaxQuickLosses)) {
    auto connection = connect_to_daemon();
    if (!daemon_is_down(connection) || on_demand_ == OnDemand::kNo)
      return connection.map([&](Fd& socket) { socket_ = std::move(socket); });
    auto started = start_daemon();
    const bool patient = repeated_ || on_demand_ == OnDemand::kOrWait;
    if (!patient && !started && started.error().cause != Cause::kInterrupted) return started;
    if (!patient && attempt >= kMaxQuickLosses / 10)
      return fail("the daemon keeps ending as it starts; see ", paths::daemon_log());
    if (attempt == kQuietAttempts && !started && isatty(STDERR_FILENO) != 0)
      (void)write_all(STDERR_FILENO,
                      text("bobbin: waiting for the daemon: ", printable(started.error().message), "\n"));
    if (!started) TRY(wait_readable(-1, std::min(attempt * attempt * 5, kLongestReconnectMs), options));
  }
}

Result<Client::Answer> Client::exchange(std::string_view request, const CallOptions& options) {
  // The daemon may have refused the request, and said why, before it had all been sent.
  if (!send_all(socket_, request, options.descriptors)) shutdown(socket_.get(), SHUT_WR);
  while (true) {
    Answer answer = TRY(receive(options));
    if (!answer || !answer->continues) return answer;
    if (options.on_reply) TRY(options.on_reply(answer->parameters));
  }
}

Result<Client::Answer> Client::receive(const CallOptions& options) {
  std::array<char, 16 << 10> buffer;
  size_t end = input_.find('\0');
  for (bool told = false; end == std::string::npos;) {
    if (!TRY(wait_readable(socket_.get(), told ? -1 : kLookAtSilenceMs, options))) {
      if (told || !is_stopped(socket_)) continue;
      told = true;

      (void)write_all(
          STDERR_FILENO,
          "bobbin: waiting for the daemon, which a signal has stopped: `sudo bobbin daemon stop` ends it\n");
      continue;
    }
    const auto received = receive_bytes(socket_, buffer);
    if (!received || received->bytes.empty()) return Answer();
    if (input_.size() > kMaxResponseBytes)
      return fail("the daemon's answer is larger than ", kMaxResponseBytes, " bytes");
    input_ += received->bytes;
    end = input_.find('\0', input_.size() - received->bytes.size());
  }
  auto response = context(json::parse_as<varlink::Response>(std::string_view(input_).substr(0, end)),
                          "the daemon's answer");
  input_.erase(0, end + 1);
  return Answer(TRY(std::move(response)));
}

Result<bool> Client::wait_readable(int socket, int timeout_ms, const CallOptions& options) {
  std::array<pollfd, 2> watched{{{socket, POLLIN, 0}, {options.watched, POLLIN, 0}}};
  TRY(check(TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), timeout_ms)), "poll"));
  if (watched[0].revents != 0) return true;
  if (watched[1].revents != 0) TRY(options.on_readable());
  return false;
}

}  // namespace bobbin::client
