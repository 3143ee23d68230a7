// One client's socket: framing, limits, and one call at a time.
#pragma once

#include "executor/daemon/server.h"

namespace bobbin::daemon {

struct Call::Parts {
  std::weak_ptr<Connection> connection;
  ucred peer{};
  bool from_manager = false;
  bool more = false;
  bool oneway = false;
  bool open = true;
  std::vector<Fd> descriptors;
  std::vector<Action> when_over;
  bool over = false;
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Dispatch = std::function<void(const Call&, const varlink::Request&)>;

  Connection(Loop& loop, Fd socket, ucred peer, bool from_manager)
      : loop_(loop), socket_(loop, std::move(socket)), peer_(peer), from_manager_(from_manager) {}

  void serve(Dispatch dispatch, Action closed);
  void send(varlink::Response response);

 private:
  void receive();
  void await_hang_up();
  void take_next_request();
  void reject(const Error& error);
  void flush();
  void end_call();
  void close();

  Loop& loop_;
  Watch socket_;
  ucred peer_;
  bool from_manager_;
  Dispatch dispatch_;
  Action closed_;
  std::string input_;
  size_t scanned_ = 0;  // this much of the input holds no NUL
  std::vector<Fd> descriptors_;
  std::string output_;
  size_t written_ = 0;
  bool awaiting_room_ = false;
  bool input_ended_ = false;
  std::shared_ptr<Call::Parts> call_;
};

}  // namespace bobbin::daemon
