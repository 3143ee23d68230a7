// The daemon's one event loop. Asio is behind it, and only loop.cpp pays for compiling that.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "common/fd.h"
#include "executor/events/log.h"

namespace bobbin {

using Action = std::function<void()>;
using Done = std::function<void(Result<>)>;
using Duration = std::chrono::microseconds;

class Loop {
 public:
  Loop();
  ~Loop();

  // Returns after TERM or INT.
  void run();
  // Runs the action once the present handler has returned.
  void post(Action action);

 private:
  friend class Watch;
  friend class Timer;
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// Owns a descriptor, and calls back once for each wish. Nothing is called after it is destroyed.
class Watch {
 public:
  enum class For : uint8_t { kRead, kWrite, kPriorityOrHangUp };

  Watch() = default;
  Watch(Loop& loop, Fd descriptor);

  explicit operator bool() const { return parts_ != nullptr; }
  const Fd& fd() const;
  void once(For condition, Action action);

 private:
  struct Parts;
  std::shared_ptr<Parts> parts_;
};

// Calls back once, unless it is destroyed or replaced first.
class Timer {
 public:
  Timer() = default;
  Timer(Loop& loop, Duration delay, Action action);

  // From when it is set until it is about to call back.
  bool pending() const;

 private:
  struct Parts;
  std::shared_ptr<Parts> parts_;
};

// A timer that nobody needs to cancel.
void run_after(Loop& loop, Duration delay, Action action);

}  // namespace bobbin
