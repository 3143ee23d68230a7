// The commands that change containers: pause, resume, update, kill, rm.
#include <csignal>
#include <map>

#include "executor/api/nodemanager.h"
#include "executor/cli/commands.h"
#include "executor/cli/stopwatch.h"
#include "executor/client/client.h"
#include "executor/json/units.h"
#include "executor/output/output.h"

namespace bobbin::cli {
namespace {

using client::Client;

template <class Parameters>
Result<api::Container> call(Client& daemon, const char* method, const char* doing, const Parameters& asked) {
  return daemon.call_for_container(method, asked, Stopwatch(text(doing, " ", asked.id)).options());
}

using Change = std::function<Result<api::Container>(Client&, const std::string& id)>;

// One that fails does not stop the rest.
Result<int> change_each(const Options& options, const Change& change) {
  Client daemon;
  int status = 0;
  for (const auto& id : options.ids) {
    const auto changed = change(daemon, id);
    if (!changed) status = complain(changed.error());
    if (changed && options.json && !changed->id.empty()) TRY(print_json(*changed));
  }
  return status;
}

Result<api::Container> send_signal(Client& daemon, const std::string& id, int number) {
  if (number == SIGKILL) return call(daemon, "Kill", "killing", api::KillParameters{id, true});
  api::Container signalled = TRY(daemon.call_for_container("Signal", api::SignalParameters{id, number}));
  // TERM ends a paused container.
  if (number == SIGTERM && signalled.state == State::kKilling)
    (void)call(daemon, "Wait", "killing", api::IdParameters{id}).map([&](auto ended) {
      signalled = std::move(ended);
    });
  return signalled;
}

// Gone is what was asked for, if this very command can have caused it.
Result<api::Container> remove(Client& daemon, const std::string& id, bool force) {
  const api::Container killed =
      force ? TRY(call(daemon, "Kill", "killing", api::KillParameters{id, true})) : api::Container{};
  auto removed = call(daemon, "Remove", "removing", api::IdParameters{id});
  if (!removed && removed.error().cause == Cause::kNoSuchContainer && (force || daemon.repeated()))
    return killed;
  return removed;
}

// All are told first, so that they share one grace period. One that removes itself may be gone by its turn.
Result<int> kill_gently(const Options& options) {
  std::map<std::string, api::Container> told;
  Client first;
  for (const std::string& id : options.ids) {
    if (options.ids.size() == 1) break;
    if (auto killed = first.call_for_container("Kill", api::KillParameters{id, false, true}))
      told[id] = std::move(*killed);
  }
  return change_each(options, [&](Client& daemon, const auto& id) -> Result<api::Container> {
    auto killed = call(daemon, "Kill", "killing", api::KillParameters{id, false});
    if (!killed && killed.error().cause == Cause::kNoSuchContainer && told.contains(id)) return told[id];
    return killed;
  });
}

}  // namespace

Result<int> pause(const Options& options) {
  return change_each(options, [&](Client& daemon, const auto& id) {
    return call(daemon, "Pause", "pausing",
                api::PauseParameters{id, options.nodemanager, options.swap_out, options.preempted_for});
  });
}

Result<int> resume(const Options& options) {
  return change_each(options, [&](Client& daemon, const auto& id) {
    return call(daemon, "Resume", "resuming", api::ResumeParameters{id, options.nodemanager});
  });
}

Result<int> update(const Options& options) {
  if (options.guaranteed && options.opportunistic)
    return fail("update: --guaranteed contradicts --opportunistic");
  const api::Limits limits = TRY(parse_limits(options));
  std::optional<ExecutionType> type;
  if (options.guaranteed) type = ExecutionType::kGuaranteed;
  if (options.opportunistic) type = ExecutionType::kOpportunistic;
  if (options.nodemanager && !type)
    return fail("update: --nodemanager needs --guaranteed or --opportunistic");
  return change_each(options, [&](Client& daemon, const auto& id) {
    if (options.nodemanager)
      return call(daemon, api::nodemanager_method("SetAllocation").c_str(), "updating",
                  api::AllocationParameters{id, *type, limits});
    return call(daemon, "Update", "updating", api::UpdateParameters{id, limits, type});
  });
}

Result<int> kill(const Options& options) {
  if (!options.signal) return kill_gently(options);
  const int number = TRY(parse_signal(*options.signal));
  return change_each(options,
                     [&](Client& daemon, const auto& id) { return send_signal(daemon, id, number); });
}

Result<int> rm(const Options& options) {
  return change_each(options,
                     [&](Client& daemon, const auto& id) { return remove(daemon, id, options.force); });
}

}  // namespace bobbin::cli
