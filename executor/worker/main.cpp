// bobbin-worker: does one task as a job's user. It is installed unreadable, which keeps that user from
// tracing it or taking its descriptors.
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "common/operations.h"
#include "common/socket.h"
#include "common/wire.h"
#include "executor/worker/task.h"

namespace bobbin::task {
namespace {

Result<> run(const Fd& daemon) {
  const Fd file(op::StartWorker::kTask);  // kept open: the daemon counts workers by its lock
  const Task task = TRY(read_all(file, kMaxTaskBytes).and_then(wire::decode<Task>));
  return std::visit([&](const auto& work) { return perform(work, daemon.get()); }, task.work);
}

}  // namespace
}  // namespace bobbin::task

int main() {
  using namespace bobbin;
  const Fd daemon(op::StartWorker::kReport);
  if (!peer_of(daemon)) {
    (void)write_all(STDERR_FILENO, "bobbin-worker: only bobbin-helper starts this program\n");
    return 1;
  }
  prctl(PR_SET_NAME, "bobbin-worker");
  prctl(PR_SET_DUMPABLE, 0);
  (void)signal(SIGPIPE, SIG_IGN);
  const auto done = task::run(daemon);
  task::Report report;
  if (!done)
    report.error = Error{printable(done.error().message).substr(0, task::kMaxReportBytes / 2),
                         done.error().number, done.error().cause};
  (void)send_bytes(daemon, wire::encode(report));
  return done ? 0 : 1;
}
