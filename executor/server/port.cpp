#include "executor/server/port.h"

#include <sys/socket.h>

#include "executor/tcp/tcp.h"

namespace bobbin {

void Port::open(const Address& address) {
  auto socket = context(listen_on(address, SOCK_NONBLOCK), key_);
  if (socket) {
    listener_ = Watch(loop_, std::move(*socket));
    return accept();
  }
  if (std::exchange(last_complaint_, socket.error().message) != socket.error().message)
    log_line(last_complaint_);
  retry_ = Timer(loop_, std::chrono::seconds(1), [this, address] { open(address); });
}

// A pause after each connection keeps a flood of them from taking the daemon's time.
void Port::accept() {
  auto socket = own(accept4(listener_.fd().get(), nullptr, nullptr, SOCK_CLOEXEC), "accept a connection");
  if (failed_with(socket, EAGAIN)) return listener_.once(Watch::For::kRead, [this] { accept(); });
  if (socket) receive_(std::move(*socket));
  retry_ = Timer(loop_, std::chrono::milliseconds(socket ? 5 : 250), [this] { accept(); });
}

}  // namespace bobbin
