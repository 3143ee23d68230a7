#include "executor/cli/terminal.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "common/environment.h"
#include "common/process.h"

namespace bobbin::cli {

bool has_terminal() {
  return isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 && environment_variable("TERM") != "dumb";
}

winsize terminal_size() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0 ? size
                                                                                            : winsize{24, 80};
}

std::string styled(std::string_view words, std::string_view code) {
  static const bool wanted = isatty(STDOUT_FILENO) != 0 && environment_variable("NO_COLOR").empty() &&
                             environment_variable("TERM") != "dumb";
  return wanted ? text("\033[", code, "m", words, "\033[m") : std::string(words);
}

RawInput::RawInput(Mode mode) {
  tcgetattr(STDIN_FILENO, &before_);
  termios raw = before_;
  if (mode == Mode::kEverything) cfmakeraw(&raw);
  raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  raw.c_cc[VMIN] = 1;
  raw.c_cc[VSUSP] = _POSIX_VDISABLE;
  tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

RawInput::~RawInput() { tcsetattr(STDIN_FILENO, TCSANOW, &before_); }

Result<Fd> catch_signals(std::span<const int> numbers) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : numbers) {
    struct sigaction present {};
    if (sigaction(number, nullptr, &present) == 0 && present.sa_handler != SIG_IGN)
      sigaddset(&signals, number);
  }
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return own(signalfd(-1, &signals, SFD_CLOEXEC), "signalfd");
}

Result<int32_t> next_signal(const Fd& signals) {
  signalfd_siginfo caught{};
  TRY(check(read(signals.get(), &caught, sizeof caught), "read a signal"));
  return static_cast<int32_t>(caught.ssi_signo);
}

}  // namespace bobbin::cli
