// The daemon's end of one bobbin-mover. It passes the mover's operations on to the helper by itself.
#pragma once

#include "executor/daemon/runtime/core.h"
#include "executor/peers/protocol.h"

namespace bobbin::daemon {

class Mover : public std::enable_shared_from_this<Mover> {
 public:
  using Answer = std::function<void(const Result<json::Value>&)>;
  using Asked = std::function<void(mover::Verb, const json::Value&, const Answer&)>;

  // It lasts until its process has ended. Nothing is called back during this call.
  static std::shared_ptr<Mover> start(const Core& core, mover::Order order,
                                      const std::vector<Fd>& descriptors = {});

  // In place of any earlier ones. `ended` is called exactly once, when the process is gone.
  void listen(Asked asked, Answer ended);
  // Kills the process, whose questions are no longer heard.
  void stop();
  bool has_ended() const { return has_ended_; }

 private:
  explicit Mover(const Core& core) : core_(core) {}
  Result<> spawn(const mover::Order& order, const std::vector<Fd>& descriptors);
  void hear();
  void take(mover::Delivery delivery);
  void end();

  Core core_;
  Fd process_;
  Watch socket_;
  Asked asked_;
  Answer ended_;
  bool stopped_ = false;
  bool has_ended_ = false;
  Result<json::Value> result_ = fail(Cause::kInterrupted, "the mover ended before it had finished");
};

using MoverPtr = std::shared_ptr<Mover>;

// Reads a mover's question, and answers it with the failure if that or `handle` fails.
template <class Question, class Handler>
void take_question(const json::Value& asked, const Mover::Answer& answer, const Handler& handle) {
  if (const Result<> taken = json::to<Question>(asked).and_then(handle); !taken)
    answer(Failure(taken.error()));
}

}  // namespace bobbin::daemon
