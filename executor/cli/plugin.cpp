// The commands that only the YARN plug-in runs: link, read, preempt, preempted.
#include <unistd.h>

#include "executor/api/nodemanager.h"
#include "executor/cli/commands.h"
#include "executor/client/client.h"
#include "executor/output/output.h"
#include "executor/tasks/report.h"

namespace bobbin::cli {

using client::Client;

// A NodeManager counts a container as running a moment before it calls the executor.
Result<int> link(const Options& options) {
  constexpr int kTries = 150;
  const api::LinkParameters asked{options.ids.front(), options.resources.at(0), options.resources.at(1)};
  Client daemon;
  for (int tries = 1;; ++tries) {
    const auto linked = daemon.call<api::Nothing>(api::nodemanager_method("Link"), asked);
    if (linked || linked.error().cause != Cause::kNoSuchContainer || tries == kTries)
      return linked.map([](auto) { return 0; });
    usleep(20'000);
  }
}

Result<int> read_file(const Options& options) {
  FdPair report = TRY(make_packet_pair());
  Client daemon;
  TRY(daemon.call<api::Nothing>(api::nodemanager_method("Read"),
                                api::ReadParameters{options.ids.front(), options.subject.value_or("")},
                                {{STDOUT_FILENO, STDERR_FILENO, report.second.get()}}));
  report.second.close();
  TRY(task::receive_report(report.first));
  // Each call that was sent may have started a worker.
  if (daemon.repeated()) return fail(Cause::kInterrupted, "the daemon has restarted: ask again");
  return 0;
}

Result<int> preempt(const Options& options) {
  TRY(Client().call<api::Nothing>(
      api::nodemanager_method("Preempt"),
      api::PreemptParameters{options.ids.front(), options.subject.value_or(""), options.force}));
  return 0;
}

Result<int> preempted(const Options& options) {
  const auto ended = TRY(Client().call_for_container("Wait", api::IdParameters{options.ids.front()}));
  if (ended.exit_status == kStatusPreempted) TRY(print(printable(ended.diagnostics) + "\n"));
  return 0;
}

}  // namespace bobbin::cli
