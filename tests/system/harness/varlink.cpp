#include "tests/system/harness/varlink.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "tests/system/harness/node.h"

namespace bobbin::test {

// The daemon sees the effective ids that the caller had when it connected.
Varlink::Varlink(const std::string& user)
    : socket_(must(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket")) {
  sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
  state_path("run/bobbind.sock").copy(static_cast<char*>(address.sun_path), sizeof address.sun_path - 1);
  must(setegid(gid_of(user)), "setegid");
  must(seteuid(uid_of(user)), "seteuid");
  const int connected = connect(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address);
  must(seteuid(0), "seteuid");
  must(setegid(0), "setegid");
  must(connected, "connect to the daemon");
}

void Varlink::send_bytes(const std::string& bytes) const {
  for (size_t sent = 0; sent < bytes.size();) {
    const ssize_t size = ::send(socket_.get(), bytes.data() + sent, bytes.size() - sent, MSG_NOSIGNAL);
    if (size < 0) return;
    sent += size;
  }
}

void Varlink::stop_sending() const { shutdown(socket_.get(), SHUT_WR); }

void Varlink::send(const std::string& method, const std::string& parameters, const std::string& flags) const {
  const std::string name = contains(method, ".") ? method : "io.bobbin.Containers." + method;
  send_bytes(R"({"method":")" + name + R"(","parameters":)" + parameters + (flags.empty() ? "" : ",") +
             flags + "}" + '\0');
}

std::optional<Json> Varlink::try_receive() {
  while (received_.find('\0') == std::string::npos) {
    if (!wait_readable(socket_.get())) fail("the daemon neither answered nor hung up");
    std::array<char, 65536> block = {};
    const ssize_t size = read(socket_.get(), block.data(), block.size());
    if (size <= 0) return std::nullopt;
    received_.append(block.data(), size);
  }
  const std::string message = received_.substr(0, received_.find('\0'));
  received_.erase(0, message.size() + 1);
  return Json::parse(message);
}

Json Varlink::receive() {
  const std::optional<Json> reply = try_receive();
  if (!reply) fail("the daemon hung up without an answer");
  return *reply;
}

Json Varlink::call(const std::string& method, const std::string& parameters) {
  send(method, parameters);
  const Json reply = receive();
  if (reply.has("error")) fail(method + " " + quote(parameters) + " answered " + reply.dump());
  return reply.has("parameters") ? reply["parameters"] : Json::parse("{}");
}

std::string Varlink::error_of(const std::string& method, const std::string& parameters) {
  const Note note(method + " " + quote(parameters));
  send(method, parameters);
  return receive()["error"].text();
}

std::string id_parameter(const std::string& id) { return R"({"id":)" + Json::literal(id) + "}"; }

std::string run_parameters(const std::string& id, const std::string& user, const Words& command,
                           const std::string& more) {
  std::string words;
  for (const std::string& word : command) words += (words.empty() ? "" : ",") + Json::literal(word);
  return R"({"spec":{"id":)" + Json::literal(id) + R"(,"user":)" + Json::literal(user) + R"(,"command":[)" +
         words + "]" + (more.empty() ? "" : ",") + more + "}}";
}

}  // namespace bobbin::test
