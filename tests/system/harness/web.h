// An HTTP server on loopback, in threads of the test's own process, that can misbehave on request.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "tests/system/harness/system.h"

namespace bobbin::test {

class Exchange {
 public:
  explicit Exchange(int socket);

  // Empty if it is absent.
  [[nodiscard]] std::string header(const std::string& name) const;
  void send(const std::string& bytes) const;
  void begin(int status, size_t length, const std::string& headers = "") const;
  void answer(int status, const std::string& body, const std::string& headers = "") const;
  // Answers as a file server does, with `version` as the ETag. Sends only the first `most` bytes of the body.
  void serve(const std::string& body, const std::string& version, size_t most = SIZE_MAX) const;
  void wait_for_hang_up() const;

  std::string method;
  std::string target;

 private:
  int socket_;
  std::string head_;
};

class WebServer {
 public:
  using Handler = std::function<void(const Exchange&)>;

  WebServer();
  WebServer(const WebServer&) = delete;
  WebServer& operator=(const WebServer&) = delete;
  ~WebServer();

  // Both return the URL. Any other path is 404.
  std::string handle(const std::string& path, Handler handler);
  std::string put(const std::string& path, const std::string& body);

  [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(port_); }
  [[nodiscard]] std::string url(const std::string& path) const { return "http://" + address() + path; }
  [[nodiscard]] int gets(const std::string& path) const;

 private:
  void accept_all();
  void answer(int socket);

  Descriptor listener_;
  int port_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string, Handler> handlers_;
  std::map<std::string, int> gets_;
  int versions_ = 0;
  std::vector<std::pair<Descriptor, std::thread>> connections_;
  std::thread acceptor_;
};

// A loopback port that nothing listens on.
int free_port();

}  // namespace bobbin::test
