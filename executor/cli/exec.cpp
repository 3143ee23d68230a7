// bobbin exec. In place of the operator's terminal the command gets one of its own, since the job could keep
// whatever it is given.
#include <poll.h>
#include <unistd.h>

#include "common/environment.h"
#include "common/packets.h"
#include "common/process.h"
#include "common/terminal.h"
#include "executor/api/diagnostics.h"
#include "executor/cli/commands.h"
#include "executor/cli/streams.h"
#include "executor/cli/terminal.h"
#include "executor/client/client.h"
#include "executor/output/output.h"

namespace bobbin::cli {
namespace {

// The operator's terminal translates line ends itself.
void leave_output_alone(const Fd& terminal) {
  termios modes{};
  tcgetattr(terminal.get(), &modes);
  modes.c_oflag &= ~static_cast<tcflag_t>(OPOST);
  tcsetattr(terminal.get(), TCSANOW, &modes);
}

class Session {
 public:
  Result<int> run(api::ExecParameters asked) {
    interactive_ = isatty(STDOUT_FILENO) != 0 && tcgetpgrp(STDIN_FILENO) == getpgrp();
    const std::string kind = environment_variable("TERM");
    if (interactive_ && !kind.empty())
      asked.environment.insert(asked.environment.begin(), text("TERM=", kind));
    TRY(start(asked));
    signals_ = TRY(catch_signals(kForwarded));
    std::optional<RawInput> raw;
    if (interactive_) raw.emplace(RawInput::Mode::kEverything);
    return context(attend(), "exec in ", asked.id);
  }

  const std::string& complaint() const { return complaint_; }

 private:
  // If the call has to be repeated, two inits may be ready. Only one is told to go.
  Result<> start(const api::ExecParameters& asked) {
    const bool at_terminal = isatty(STDOUT_FILENO) != 0 || isatty(STDERR_FILENO) != 0;
    FdPair terminal = at_terminal ? TRY(open_terminal()) : FdPair{};
    if (at_terminal && !interactive_) leave_output_alone(terminal.second);
    if (!interactive_) TRY(lend_standard_streams());
    const Fd null = TRY(open_path("/dev/null", O_RDONLY));
    FdPair ends = TRY(make_packet_pair());
    std::vector<int> descriptors = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, ends.second.get()};
    for (int& stream : descriptors) {
      if (isatty(stream) != 0)
        stream = (stream == STDIN_FILENO && !interactive_ ? null : terminal.second).get();
    }
    master_ = std::move(terminal.first);
    init_ = std::move(ends.first);
    resize();
    TRY(client::Client().call<api::Nothing>(api::diagnostics_method("Exec"), asked, {descriptors}));
    return {};
  }

  Result<int> attend() {
    while (true) {
      const short on_master = typed_.empty() ? POLLIN : POLLIN | POLLOUT;
      std::array<pollfd, 4> watched{
          {{init_.get(), POLLIN, 0},
           {signals_.get(), POLLIN, 0},
           {master_.get(), on_master, 0},
           {interactive_ && master_ && typed_.empty() ? STDIN_FILENO : -1, POLLIN, 0}}};
      TRY(check(TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1)), "poll"));
      if (watched[1].revents != 0) TRY(forward(TRY(next_signal(signals_))));
      if (watched[2].revents != 0) exchange_with_terminal();
      if (watched[3].revents != 0) read_keys();
      if (watched[0].revents == 0) continue;
      if (const auto status = TRY(hear_init())) return *status;
    }
  }

  // The status, once there is one.
  Result<std::optional<int>> hear_init() {
    std::array<char, 4200> buffer;
    const auto received = receive_despite_reset(init_, buffer);
    const std::string_view heard = received ? received->bytes : "";
    if (heard == kReady) {
      if (!std::exchange(started_, true)) TRY(send_packet(init_, kGo));
      return std::nullopt;
    }
    // What it left in the background may write for ever.
    for (int reads = 0; reads < kLastReads && master_ && exchange_with_terminal(); ++reads) continue;
    if (heard.empty() && !started_) return fail("the command was not started: see `bobbin doctor`");
    const auto words = split(heard, ' ');
    if (words.size() < 2 || heard == text(kExited, kStatusKilled))
      complaint_ = "the command was killed: perhaps for lack of memory, or with its container";
    if (words.size() > 2) complaint_ = join({words.begin() + 2, words.end()}, " ");
    return words.size() < 2 ? kStatusKilled : parse_number<uint8_t>(words[1]).value_or(kStatusBobbinFailed);
  }

  // The same signal twice gives up on a command that ignores it, or is frozen.
  Result<> forward(int32_t number) {
    if (number == SIGWINCH && master_) return resize(), Result<>();
    const bool ends = number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
    if (ends && (!started_ || std::exchange(last_signal_, number) == number))
      return fail("interrupted: the command is killed");
    if (started_) (void)send_packet(init_, text(number));
    return {};
  }

  void resize() const {
    const winsize size = terminal_size();
    if (master_) ioctl(master_.get(), TIOCSWINSZ, &size);
  }

  // True if there was output.
  bool exchange_with_terminal() {
    typed_.erase(0, std::max<ssize_t>(write(master_.get(), typed_.data(), typed_.size()), 0));
    std::array<char, 4096> buffer;
    const ssize_t count = read(master_.get(), buffer.data(), buffer.size());
    if (count > 0) return write_all(screen_, {buffer.data(), static_cast<size_t>(count)}).has_value();
    if (count == 0 || errno != EAGAIN) closed_master_ = std::move(master_);
    return false;
  }

  // Closing the master hangs up on the command.
  void read_keys() {
    std::array<char, 4096> buffer;
    const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
    count > 0 ? void(typed_.assign(buffer.data(), count)) : master_.close();
  }

  static constexpr int kLastReads = 64;

  Fd init_;
  Fd signals_;
  Fd master_;
  Fd closed_master_;  // held, since a command that has only closed its streams should get no hang-up
  std::string typed_;
  std::string complaint_;
  int32_t last_signal_ = 0;
  int screen_ = isatty(STDOUT_FILENO) != 0 ? STDOUT_FILENO : STDERR_FILENO;
  bool interactive_ = false;
  bool started_ = false;
};

}  // namespace

Result<int> exec(const Options& options) {
  if (options.job.empty()) return fail("exec: the command is missing: give it after `--`");
  if (!client::is_manager())
    return fail("exec: permission denied: only root and the service account may enter a container");
  Session session;
  const int status = TRY(session.run({options.ids.front(), options.job, options.environment}));
  if (!session.complaint().empty()) remark(session.complaint());
  return status;
}

}  // namespace bobbin::cli
