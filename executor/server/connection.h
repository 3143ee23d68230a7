// One client's socket: framing, limits, and one call at a time.
#pragma once

#include "common/socket.h"
#include "executor/server/server.h"

namespace bobbin {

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
  Action news;
  std::string job_level;
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Dispatch = std::function<void(const Call&, const varlink::Request&)>;

  // A manager waits for no `turns`.
  Connection(Loop& loop, Fd socket, ucred peer, Turns* turns)
      : loop_(loop), socket_(loop, std::move(socket)), peer_(peer), turns_(turns) {}

  void serve(Dispatch dispatch, Action closed);
  void send(varlink::Response response);
  // Now for a manager. Never, if the connection closes first.
  void in_turn(Action work);
  bool is_of(uid_t user) const { return peer_.uid == user; }
  size_t unread() const { return output_.size(); }

 private:
  bool from_manager() const { return turns_ == nullptr; }
  void receive();
  Result<> take(Received received);
  void discard(std::vector<Fd>& descriptors) const;
  void await_hang_up();
  void take_next_request();
  void reject(const Error& error);
  void flush();
  void end_call();
  void close();

  Loop& loop_;
  Watch socket_;
  ucred peer_;
  std::string job_level_;
  Turns* turns_;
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

}  // namespace bobbin
