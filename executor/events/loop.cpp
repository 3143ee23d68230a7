#include "executor/events/loop.h"

#define ASIO_DISABLE_THREADS
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>

namespace bobbin {

struct Loop::Parts {
  asio::io_context context{1};
  asio::signal_set stop_signals{context, SIGTERM, SIGINT};
};

Loop::Loop() : parts_(std::make_unique<Parts>()) {}
Loop::~Loop() = default;

void Loop::run() {
  parts_->stop_signals.async_wait(
      [this](const asio::error_code& /*error*/, int /*number*/) { parts_->context.stop(); });
  parts_->context.run();
}

void Loop::post(Action action) { asio::post(parts_->context, std::move(action)); }

struct Watch::Parts {
  Parts(asio::io_context& context, Fd descriptor)
      : owned(std::move(descriptor)), stream(context, owned.get()) {}
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts() { stream.release(); }

  Fd owned;
  asio::posix::stream_descriptor stream;
};

Watch::Watch(Loop& loop, Fd descriptor)
    : parts_(std::make_shared<Parts>(loop.parts_->context, std::move(descriptor))) {}

const Fd& Watch::fd() const { return parts_->owned; }

void Watch::once(For condition, Action action) {
  using Stream = asio::posix::stream_descriptor;
  constexpr std::array kWaits = {Stream::wait_read, Stream::wait_write, Stream::wait_error};
  parts_->stream.async_wait(
      kWaits[static_cast<size_t>(condition)],
      [alive = std::weak_ptr(parts_), action = std::move(action)](const asio::error_code& /*error*/) {
        if (!alive.expired()) action();
      });
}

struct Timer::Parts {
  asio::steady_timer timer;
  bool pending = true;
};

Timer::Timer(Loop& loop, Duration delay, Action action)
    : parts_(std::make_shared<Parts>(Parts{asio::steady_timer(loop.parts_->context, delay)})) {
  parts_->timer.async_wait(
      [alive = std::weak_ptr(parts_), action = std::move(action)](const asio::error_code& /*error*/) {
        const auto parts = alive.lock();
        if (!parts) return;
        parts->pending = false;
        action();
      });
}

bool Timer::pending() const { return parts_ && parts_->pending; }

void run_after(Loop& loop, Duration delay, Action action) {
  auto timer = std::make_shared<Timer>();
  *timer = Timer(loop, delay, [timer, action = std::move(action)] { action(); });
}

}  // namespace bobbin
