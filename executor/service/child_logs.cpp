#include "executor/service/child_logs.h"

#include <poll.h>
#include <unistd.h>

namespace bobbin::service {

std::string path_for_children(const Fd& pipe) { return text("/proc/", getpid(), "/fd/", pipe.get()); }

Result<Fd> make_pipe_for_children() {
  FdPair ends = TRY(make_pipe());
  TRY(check(fcntl(ends.first.get(), F_SETFL, O_NONBLOCK), "fcntl"));
  return std::move(ends.first);
}

// Half of the descriptors are left for the PMIx server's connections.
ChildLogs::ChildLogs(Loop& loop) : loop_(loop), most_children_(sysconf(_SC_OPEN_MAX) / 4) {}

// The children make their own logs, since they start several at a time.
Result<std::vector<Output>> ChildLogs::open(uint32_t child, const std::string& directory) {
  const std::string start = text(directory, "/", api::child_log_prefix(child));
  std::vector<Output> outputs = {{STDOUT_FILENO, start + "stdout"}, {STDERR_FILENO, start + "stderr"}};
  if (streams_.size() >= most_children_) return outputs;
  for (size_t index = 0; Stream & stream : streams_[child]) {
    const Output log = outputs[index++];
    Fd pipe = TRY(make_pipe_for_children());
    outputs.push_back({log.number, path_for_children(pipe)});
    stream = {Watch(loop_, std::move(pipe)), task::LogCopy(log.path)};
  }
  return outputs;
}

void ChildLogs::follow(uint32_t child) {
  if (!streams_.contains(child)) return;
  for (Stream& stream : streams_.at(child)) copy_as_it_comes(stream);
}

// A log is open only meanwhile, which halves the descriptors that a child costs.
bool ChildLogs::copy(Stream& stream) {
  pollfd ready{stream.pipe.fd().get(), POLLIN, 0};
  poll(&ready, 1, 0);
  if ((ready.revents & POLLIN) == 0 && !stream.copier.has_untold_loss())
    return (ready.revents & POLLHUP) == 0;
  return stream.copier.copy(stream.pipe.fd(), stream.copier.open_log().value_or(Fd()));
}

void ChildLogs::copy_as_it_comes(Stream& stream) {
  stream.pipe.once(Watch::For::kRead, [&stream] {
    if (copy(stream)) copy_as_it_comes(stream);
  });
}

bool ChildLogs::close(uint32_t child) {
  auto found = streams_.extract(child);
  if (!found) return true;
  bool is_whole = true;
  for (Stream& stream : found.mapped()) {
    if (stream.pipe) copy(stream);
    is_whole = is_whole && !stream.copier.has_untold_loss();
  }
  return is_whole;
}

}  // namespace bobbin::service
