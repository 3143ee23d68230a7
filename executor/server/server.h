// A Varlink server on the daemon's socket. It knows each caller by peer credentials, and nothing of
// containers.
#pragma once

#include <sys/socket.h>

#include <map>
#include <memory>
#include <set>

#include "executor/api/varlink.h"
#include "executor/server/turns.h"

namespace bobbin {

class Connection;

// One method call. Copies refer to the same call, which stays open until it is given its last reply.
class Call {
 public:
  struct Parts;
  explicit Call(std::shared_ptr<Parts> parts) : parts_(std::move(parts)) {}

  const ucred& peer() const;
  bool from_manager() const;  // root or the service account
  // The SELinux level of a caller that is a job, and otherwise empty.
  const std::string& job_level() const;
  bool wants_more() const;
  bool is_open() const;  // the caller is still there, and has not had its last reply
  size_t descriptor_count() const;
  // A manager's. An ordinary user's may be slow to close, so they stay with the call, and can only be sent
  // on.
  std::vector<Fd> take_descriptors() const;
  Result<> send_descriptors(const Fd& socket) const;

  void reply(json::Value parameters) const;
  void reply_and_continue(json::Value parameters) const;
  void refuse(const Error& error) const;
  void respond(varlink::Response response) const;
  // `action` runs once the last reply is in the kernel's hands, or the caller has gone.
  void when_over(Action action) const;
  // For news that later news makes stale: now for a manager, else only the latest, in the caller's turn.
  void in_turn(Action tell) const;

 private:
  std::shared_ptr<Parts> parts_;
};

enum class Access : uint8_t { kAnyone, kManagers };

class Server {
 public:
  explicit Server(Loop& loop);

  void add_interface(std::string_view name, std::string_view description) {
    interfaces_.emplace(name, description);
  }

  // A handler that returns an error has refused the call. Otherwise it replies, now or later.
  template <class Parameters>
  void add_method(std::string name, Access access, std::function<Result<>(const Call&, Parameters)> handler) {
    methods_[std::move(name)] = {
        access, [handler = std::move(handler)](const Call& call, const json::Value& given) -> Result<> {
          Parameters parameters;
          json::Reader reader(json::Unknown::kRefuse);
          bool valid = given.is_null() || reader.read(given, parameters);
          if constexpr (requires { parameters.id; }) valid = valid && reader.require(given, "id");
          if (valid) return handler(call, std::move(parameters));
          call.respond(varlink::invalid_parameter(reader.path(), reader.error()));
          return {};
        }};
  }

  // A caller to whom `name_of` gives a name has a few connections of its own, apart from its user's.
  void set_guests(std::function<std::string(const ucred&)> name_of) { guest_name_ = std::move(name_of); }

  Result<> listen();
  // Serves a socket that only the daemon can reach, so every caller is a manager.
  void adopt(Fd listener);

 private:
  struct Method {
    Access access = Access::kManagers;
    std::function<Result<>(const Call&, const json::Value&)> handler;
  };

  struct Listener {
    Watch socket;
    Timer again;
  };

  void add_introspection();
  void await_callers(Listener& listener);
  void accept_some(Listener& listener);
  Result<> check_room_for(uid_t user);
  Result<> check_unread_of(uid_t user) const;
  void admit(Fd socket);
  void serve(Fd socket, const ucred& peer, bool from_manager, Action closed);
  void dispatch(const Call& call, const varlink::Request& request) const;

  Loop& loop_;
  Turns turns_{loop_};
  Listener public_;
  Listener managers_;
  std::map<std::string, Method, std::less<>> methods_;
  std::map<std::string, std::string_view, std::less<>> interfaces_;
  std::map<const Connection*, std::shared_ptr<Connection>> connections_;
  std::map<uid_t, int> connections_of_;
  int user_connections_ = 0;
  std::function<std::string(const ucred&)> guest_name_;
  std::multiset<std::string> guests_;
  bool private_ = false;
};

}  // namespace bobbin
