// The daemon's end of the channel to the setuid helper. A helper that has died is started again.
#pragma once

#include <sys/resource.h>

#include <deque>
#include <map>

#include "common/operations.h"
#include "executor/events/loop.h"

namespace bobbin::daemon {

class HelperLink {
 public:
  using Answered = std::function<void(const Result<Reply>&)>;

  // The helper gets `open_files`, the daemon's limit before it raised its own, since jobs inherit from it.
  HelperLink(Loop& loop, rlimit open_files) : loop_(loop), open_files_(open_files) {}

  // Starts the first helper, and blocks until it is ready or has said why it cannot be.
  Result<> start();
  pid_t pid() const { return channel_ ? pid_ : 0; }

  // The answer always comes from the loop, never during this call. A request that the helper did not live to
  // answer is sent again, except one that starts a job or a stream, which fails with Cause::kInterrupted.
  void ask(Operation operation, std::vector<Fd> descriptors, Answered answered);
  void perform(Operation operation, Done done, std::vector<Fd> descriptors = {});

 private:
  struct Pending {
    std::string packet;
    std::vector<Fd> descriptors;
    int tries_left = 0;
    Answered answered;
    Watch reply;
    bool takes_a_child = false;
  };

  Result<> spawn();
  void watch_channel();
  void hear_channel();
  void flush();
  void let_on();
  Result<> send(uint64_t id, Pending& pending);
  void hear_reply(uint64_t id);
  void finish(uint64_t id, const Result<Reply>& result);

  Loop& loop_;
  rlimit open_files_;
  Watch channel_;
  pid_t pid_ = 0;
  bool awaiting_room_ = false;
  std::optional<Error> refusal_;  // why the last helper would not serve
  std::map<uint64_t, Pending> pending_;
  std::deque<uint64_t> unsent_;
  std::deque<uint64_t> held_back_;  // until fewer of the helper's children are busy
  int busy_children_ = 0;
  uint64_t last_id_ = 0;
};

}  // namespace bobbin::daemon
