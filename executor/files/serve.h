// The `main` of a program that the helper starts to do one task. Such a program is installed unreadable,
// which keeps its user from tracing it or taking its descriptors.
#pragma once

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "common/operations.h"
#include "common/socket.h"
#include "common/wire.h"
#include "executor/tasks/report.h"

namespace bobbin::task {

template <class Value>
Result<Answer> as_answer(Result<Value> result) {
  if constexpr (std::is_void_v<Value>) {
    return result.map([] { return Answer(); });
  } else {
    return result.map([](Value& value) { return Answer(std::move(value)); });
  }
}

template <class Tasks>
Result<Answer> perform_given(const Fd& daemon) {
  const Fd file(op::StartWorker::kTask);  // kept open: the daemon counts workers by its lock
  const Tasks task = TRY(read_all(file, kMaxTaskBytes).and_then(wire::decode<Tasks>));
  TRY(context(confine_for(task), "confine the worker"));
  return std::visit([&](const auto& work) { return as_answer(perform(work, daemon)); }, task.work);
}

template <class Tasks>
int serve(const char* program) {
  const Fd daemon(op::StartWorker::kReport);
  if (!peer_of(daemon)) {
    (void)write_all(STDERR_FILENO, text(program, ": only bobbin-helper starts this program\n"));
    return 1;
  }
  prctl(PR_SET_NAME, program);
  prctl(PR_SET_DUMPABLE, 0);
  (void)signal(SIGPIPE, SIG_IGN);
  (void)signal(SIGXFSZ, SIG_IGN);
  const auto done = perform_given<Tasks>(daemon);
  Report report{std::nullopt, done.value_or(Answer())};
  if (!done)
    report.error = Error{printable(done.error().message).substr(0, kMaxMessageBytes), done.error().number,
                         done.error().cause};
  (void)send_bytes(daemon, wire::encode(report));
  return done ? 0 : 1;
}

}  // namespace bobbin::task
