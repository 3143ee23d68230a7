#include "common/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace bobbin {

Result<FdPair> open_terminal() {
  constexpr winsize kUsualSize{24, 80};
  Fd master = TRY(own(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK), "open a terminal"));
  TRY(check(unlockpt(master.get()), "unlock the terminal"));
  TRY(check(ioctl(master.get(), TIOCSWINSZ, &kUsualSize), "size the terminal"));
  Fd terminal =
      TRY(own(ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), "open the terminal"));
  return FdPair{std::move(master), std::move(terminal)};
}

void relay_terminal(const Fd& master, int input, int output) {
  constexpr std::string_view kEndOfFile = "\4";
  std::array<char, 4096> buffer;
  std::string typed;
  while (true) {
    const short wanted = typed.empty() ? POLLIN : POLLIN | POLLOUT;
    std::array<pollfd, 3> watched{
        {{master.get(), wanted, 0}, {typed.empty() ? input : -1, POLLIN, 0}, {output, 0, 0}}};
    if (TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1)) < 0 || watched[2].revents != 0) return;
    if ((watched[0].revents & ~POLLOUT) != 0) {
      const ssize_t count = read(master.get(), buffer.data(), buffer.size());
      if (count <= 0 || !write_all(output, std::string_view(buffer.data(), count))) return;
    }
    if ((watched[0].revents & POLLOUT) != 0)
      typed.erase(0, std::max<ssize_t>(write(master.get(), typed.data(), typed.size()), 0));
    if (watched[1].revents != 0) {
      const ssize_t count = read(input, buffer.data(), buffer.size());
      typed = count > 0 ? std::string_view(buffer.data(), count) : kEndOfFile;
      if (count <= 0) input = -1;
    }
  }
}

}  // namespace bobbin
