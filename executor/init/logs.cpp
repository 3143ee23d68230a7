#include "executor/init/logs.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "common/process.h"

namespace bobbin::init {

Result<> Logs::open(const std::string& directory) {
  int number = STDOUT_FILENO;
  for (Stream& stream : streams_) {
    stream.copier = task::LogCopy(text(directory, number == STDOUT_FILENO ? "/stdout" : "/stderr"));
    stream.log = TRY(stream.copier.open_log());
    FdPair ends = TRY(make_pipe());
    TRY(check(fcntl(ends.first.get(), F_SETFL, O_NONBLOCK), "fcntl"));
    TRY(check(dup2(ends.second.get(), number++), "redirect to the log"));
    stream.pipe = std::move(ends.first);
  }
  return {};
}

bool Logs::close_the_rest(int spared) const {
  std::array kept = {spared, streams_[0].pipe.get(), streams_[0].log.get(), streams_[1].pipe.get(),
                     streams_[1].log.get()};
  std::ranges::sort(kept);
  int next = 0;
  for (const int each : kept) {
    if (each > next && close_range(next, each - 1, 0) < 0) return false;
    next = std::max(next, each + 1);
  }
  return close_range(next, ~0U, 0) == 0;
}

void Logs::copy() {
  for (Stream& stream : streams_) {
    if (!stream.copier.copy(stream.pipe, stream.log)) stream.pipe.close();
  }
}

Result<> Logs::copy_elsewhere() {
  const pid_t parent = fork();
  TRY(check(parent, "fork"));
  if (parent == 0) {
    const pid_t copier = setsid() < 0 || !close_the_rest(-1) ? -1 : fork();
    if (copier == 0) copy_to_the_end();
    _exit(copier < 0 ? 1 : 0);
  }
  return TRY(wait_for_child(parent)) == 0
             ? Result<>()
             : fail("start the process that copies its logs: is --pids too low?");
}

// It has every signal blocked, and so ends after the last writer.
void Logs::copy_to_the_end() {
  while (streams_[0].pipe || streams_[1].pipe) {
    std::array<pollfd, 2> watched{{{pipes()[0], POLLIN, 0}, {pipes()[1], POLLIN, 0}}};
    poll(watched.data(), watched.size(), -1);
    copy();
  }
  _exit(0);
}

}  // namespace bobbin::init
