#include "executor/init/enter.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "common/packets.h"
#include "common/process.h"
#include "common/start_signal.h"

namespace bobbin::init {
namespace {

// Returns when the command has ended, or must.
void forward_signals(pid_t command, const Fd& client) {
  const auto process = open_pidfd(command);
  std::array<char, 16> buffer;
  while (process) {
    std::array<pollfd, 2> watched{{{process->get(), POLLIN, 0}, {client.get(), POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), -1) <= 0) continue;
    if (watched[0].revents != 0) return;
    const auto number = parse_number<int>(receive_packet(client, buffer).value_or(""));
    if (!number) break;
    killpg(command, *number);
  }
  killpg(command, SIGKILL);
}

}  // namespace

int attend(pid_t command, const Fd& client) {
  close_range(STDIN_FILENO, STDERR_FILENO, 0);
  forward_signals(command, client);
  const int status = wait_for_child(command).value_or(kStatusBobbinFailed);
  (void)send_bytes(client, text(kExited, status));
  return status;
}

}  // namespace bobbin::init
