// The other end of a worker's packet socket.
#pragma once

#include "common/packets.h"
#include "common/wire.h"
#include "executor/tasks/worker.h"

namespace bobbin::task {

inline Result<Answer> receive_answer(const Fd& socket) {
  std::vector<char> buffer(kMaxReportBytes);
  const auto received = receive_despite_reset(socket, buffer);
  if (!received || received->bytes.empty())
    return fail(Cause::kInterrupted, "the worker ended before it had finished");
  Report report = TRY(wire::decode<Report>(received->bytes));
  if (report.error) return Failure(*report.error);
  return std::move(report.answer);
}

inline Result<> receive_report(const Fd& socket) {
  return receive_answer(socket).map([](const Answer& /*none*/) {});
}

}  // namespace bobbin::task
