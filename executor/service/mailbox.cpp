#include "executor/service/mailbox.h"

#include <sys/eventfd.h>

namespace bobbin::service {

Mailbox::Mailbox(Loop& loop, Fd event_fd) : bell_(loop, std::move(event_fd)) { await(); }

void Mailbox::post(Action action) {
  const std::lock_guard lock(mutex_);
  posted_.push_back(std::move(action));
  eventfd_write(bell_.fd().get(), 1);
}

void Mailbox::drain() {
  std::unique_lock lock(mutex_);
  const auto taken = std::exchange(posted_, {});
  lock.unlock();
  for (const Action& action : taken) action();
}

void Mailbox::await() {
  bell_.once(Watch::For::kRead, [this] {
    eventfd_t rings = 0;
    eventfd_read(bell_.fd().get(), &rings);
    drain();
    await();
  });
}

}  // namespace bobbin::service
