#include "executor/daemon/monitoring/scrapes.h"

#include "common/socket.h"

namespace bobbin::daemon {
namespace {

constexpr size_t kMaxScrapes = 32;
constexpr size_t kMaxHeaderBytes = 16 << 10;
constexpr Duration kPatience = std::chrono::seconds(10);

std::string response(std::string_view status, const std::string& body) {
  return text("HTTP/1.1 ", status,
              "\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: ", body.size(),
              "\r\nConnection: close\r\n\r\n", body);
}

}  // namespace

void Scrapes::open() {
  if (!core_.settings.metrics) return;
  core_.standby.need(Standby::For::kMove, nullptr, true);
  port_.open(*core_.settings.metrics);
}

// The oldest makes way, so connections that only sit there shut no one out.
void Scrapes::receive(Fd socket) {
  if (scrapes_.size() >= kMaxScrapes) scrapes_.pop_front();
  const auto scrape = scrapes_.insert(scrapes_.end(), {Watch(core_.loop, std::move(socket))});
  scrape->deadline = Timer(core_.loop, kPatience, [this, scrape] { scrapes_.erase(scrape); });
  read(scrape);
}

void Scrapes::read(Place scrape) {
  std::array<char, kMaxHeaderBytes> buffer;
  const ssize_t size = recv(scrape->socket.fd().get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size == 0 || (size < 0 && errno != EAGAIN)) return void(scrapes_.erase(scrape));
  std::string& bytes = scrape->bytes;
  bytes.append(buffer.data(), std::max<ssize_t>(size, 0));
  if (bytes.size() > kMaxHeaderBytes) {
    bytes = response("431 Request Header Fields Too Large", "the limit is 16 KiB\n");
  } else if (bytes.find("\r\n\r\n") == std::string::npos) {
    return scrape->socket.once(Watch::For::kRead, [this, scrape] { read(scrape); });
  } else if (bytes.starts_with("GET /metrics ") || bytes.starts_with("GET /metrics?")) {
    bytes = response("200 OK", metrics_.print());
  } else {
    bytes = response("404 Not Found", "only GET /metrics is served\n");
  }
  write(scrape);
}

void Scrapes::write(Place scrape) {
  const auto sent = send_bytes(scrape->socket.fd(), scrape->bytes, {}, MSG_DONTWAIT);
  scrape->bytes.erase(0, sent.value_or(0));
  if (scrape->bytes.empty() || (!sent && !failed_with(sent, EAGAIN))) return void(scrapes_.erase(scrape));
  scrape->socket.once(Watch::For::kWrite, [this, scrape] { write(scrape); });
}

}  // namespace bobbin::daemon
