#include "tests/system/harness/web.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

namespace bobbin::test {
namespace {

Descriptor bind_loopback(int& port) {
  Descriptor socket(must(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  must(bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size), "bind");
  must(getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  port = ntohs(address.sin_port);
  return socket;
}

}  // namespace

Exchange::Exchange(int socket) : socket_(socket) {
  // containerd tries TLS first, and turns to HTTP only if it gets an answer.
  constexpr char kTlsHandshake = 0x16;
  for (char byte = 0;
       !head_.ends_with("\r\n\r\n") && !head_.starts_with(kTlsHandshake) && read(socket, &byte, 1) == 1;)
    head_ += byte;
  if (std::array<char, 4096> rest; head_.starts_with(kTlsHandshake))
    recv(socket, rest.data(), rest.size(), MSG_DONTWAIT);
  Words words = split(head_.substr(0, head_.find('\r')), ' ');
  words.resize(2);
  method = words[0];
  target = words[1];
}

std::string Exchange::header(const std::string& name) const {
  const size_t at = head_.find("\n" + name + ": ");
  const size_t start = at + name.size() + 3;
  return at == std::string::npos ? "" : head_.substr(start, head_.find('\r', start) - start);
}

void Exchange::send(const std::string& bytes) const {
  if (method != "HEAD") ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

void Exchange::begin(int status, size_t length, const std::string& headers) const {
  const std::string head = "HTTP/1.1 " + std::to_string(status) +
                           " -\r\nConnection: close\r\nContent-Length: " + std::to_string(length) + "\r\n" +
                           headers + "\r\n";
  ::send(socket_, head.data(), head.size(), MSG_NOSIGNAL);
}

void Exchange::answer(int status, const std::string& body, const std::string& headers) const {
  begin(status, body.size(), headers);
  send(body);
}

void Exchange::serve(const std::string& body, const std::string& version, size_t most) const {
  const std::string etag = '"' + version + '"';
  std::string headers = "ETag: " + etag + "\r\n";
  if (header("If-None-Match") == etag) return begin(304, 0, headers);
  const size_t from = header("If-Range") == etag ? std::stoul(header("Range").substr(6)) : 0;
  if (from > 0) {
    headers += "Content-Range: bytes " + std::to_string(from) + "-" + std::to_string(body.size() - 1) + "/" +
               std::to_string(body.size()) + "\r\n";
  }
  begin(from > 0 ? 206 : 200, body.size() - from, headers);
  send(body.substr(from, most));
}

void Exchange::wait_for_hang_up() const {
  for (char byte = 0; method != "HEAD" && read(socket_, &byte, 1) > 0;) continue;
}

WebServer::WebServer() {
  listener_ = bind_loopback(port_);
  must(listen(listener_.get(), 128), "listen");
  acceptor_ = std::thread([this] { accept_all(); });
}

WebServer::~WebServer() {
  shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
  for (auto& [socket, thread] : connections_) {
    shutdown(socket.get(), SHUT_RDWR);
    thread.join();
  }
}

void WebServer::accept_all() {
  for (int socket = 0; (socket = accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;)
    connections_.emplace_back(Descriptor(socket), std::thread([this, socket] { answer(socket); }));
}

void WebServer::answer(int socket) {
  const Exchange exchange(socket);
  const std::string path = exchange.target.substr(0, exchange.target.find('?'));
  Handler handler;
  {
    const std::lock_guard lock(mutex_);
    gets_[path] += exchange.method == "GET" ? 1 : 0;
    handler = handlers_[path];
  }
  handler ? handler(exchange) : exchange.answer(404, "no such page");
  shutdown(socket, SHUT_WR);
}

std::string WebServer::handle(const std::string& path, Handler handler) {
  const std::lock_guard lock(mutex_);
  handlers_[path] = std::move(handler);
  return url(path);
}

std::string WebServer::put(const std::string& path, const std::string& body) {
  return handle(path, [body, version = std::to_string(++versions_)](const Exchange& asked) {
    asked.serve(body, version);
  });
}

int WebServer::gets(const std::string& path) const {
  const std::lock_guard lock(mutex_);
  return gets_.contains(path) ? gets_.at(path) : 0;
}

int free_port() {
  int port = 0;
  bind_loopback(port);
  return port;
}

}  // namespace bobbin::test
