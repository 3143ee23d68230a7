// A mover's questions to its daemon, and the streams that it relays between a link and the helper or a
// worker.
#pragma once

#include "executor/peers/link.h"
#include "executor/tasks/worker.h"

namespace bobbin::mover {

// With a link, the wait ends when the other node goes.
Result<json::Value> ask(Verb verb, const json::Value& content = {}, Link* link = nullptr);
void tell(Verb verb, const Result<json::Value>& content);
Result<> perform(Operation operation);

// One end of a packet socket, with whatever is at work beyond it. They are in order from the source of the
// data.
class Stream {
 public:
  explicit Stream(Fd socket) : socket_(std::move(socket)) {}
  // The operation gets the other end as its descriptor.
  static Result<Stream> of_helper(Operation operation);
  static Result<Stream> of_worker(const std::string& user, const task::Task& work);
  // Puts the helper between this process and the stream: to seal what is read, or to unseal what is written.
  static Result<Stream> through(Stream stream, op::Cargo cargo);

  const Fd& socket() const { return socket_; }
  // Closes the socket, waits for all beyond it, and returns the failure that caused the others.
  Result<> finish();

 private:
  struct Worker {
    Fd answer;
    bool is_helper = true;
  };

  Fd socket_;
  std::vector<Worker> workers_;
};

// Counts what has passed, and keeps the daemon up to date.
class Relay {
 public:
  explicit Relay(Link& link) : link_(link) {}

  // Up to the stream's end, when it is finished; or up to and including the packet `last`, when it is not.
  Result<> send(Stream& stream, std::string_view last = {});
  // Up to the end of the link's stream.
  Result<> receive(Stream& stream);
  void count_round();
  uint32_t rounds() const { return rounds_; }

 private:
  void report(bool now);

  Link& link_;
  uint32_t rounds_ = 0;
  int64_t reported_ms_ = 0;
};

}  // namespace bobbin::mover
