#include "executor/cli/reboot.h"

#include <thread>

#include "executor/api/moves.h"
#include "executor/cli/many.h"
#include "executor/client/client.h"
#include "executor/json/units.h"
#include "executor/output/output.h"

namespace bobbin::cli {
namespace {

// Each save needs disk for a job's raw memory beside its checkpoint.
constexpr size_t kSavesAtOnce = 2;
constexpr int kMaxLooks = 600;
constexpr int kMaxPasses = 3;

struct Kept {
  std::string id;
  std::string outcome;  // saved, restored, waiting, ended, or failed
  std::string detail;
  BOBBIN_FIELDS(id, outcome, detail)
};

void do_to_each(const Options& options, const std::vector<api::Container>& containers,
                const std::function<Kept(const api::Container&)>& work, std::vector<Kept>& results) {
  const size_t first = results.size();
  results.resize(first + containers.size());
  work_in_lanes(containers.size(), kSavesAtOnce, [&](size_t index, size_t /*lane*/) {
    const Kept& each = results[first + index] = work(containers[index]);
    if (!options.json)
      (void)print(printable(text(each.id, ": ", each.outcome == "failed" ? "failed: " : "", each.detail)) +
                  "\n");
  });
}

Result<int> conclude(const Options& options, const std::vector<Kept>& results) {
  if (options.json) TRY(print_json(results));
  return std::ranges::count(results, "failed", &Kept::outcome) == 0 ? 0 : 1;
}

bool is_between_states(const api::Container& container) {
  return contains(std::array{State::kStarting, State::kPausing, State::kResuming, State::kRelocating,
                             State::kKilling},
                  container.state) ||
         (container.move && container.move->phase < api::MovePhase::kUnsettled && !container.waiting_for) ||
         (container.saved_for == api::SavedFor::kPreemption && !container.paused_by);
}

// It waits a minute for one that is between two states.
State settled_state(const api::Container& container) {
  for (int looks = 1;; ++looks) {
    const auto now = client::Client().call_for_container("Status", api::IdParameters{container.id});
    if (!now) return now.error().cause == Cause::kNoSuchContainer ? State::kComplete : container.state;
    if (looks == kMaxLooks || now->isolation != Isolation::kMovable || !is_between_states(*now))
      return now->state;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

Kept save_for_shutdown(const api::Container& container, std::optional<uint32_t> deadline_ms) {
  settled_state(container);
  const auto saved = client::Client().call_for_container(
      api::moves_method("Checkpoint"),
      api::CheckpointParameters{container.id, false, deadline_ms, random_hex(32), true});
  if (saved) return {container.id, "saved", describe_move(saved->move.value_or(api::Move{}))};
  if (settled_state(container) == State::kComplete) return {container.id, "ended", "it ended meanwhile"};
  return {container.id, "failed", saved.error().message};
}

// A NodeManager that recovers would wait for ever for a container that stays saved.
Kept restore_one(const api::Container& container, std::optional<uint32_t> deadline_ms, bool at_boot) {
  client::Client daemon;
  const auto restored = daemon.call_for_container(
      api::moves_method("Restore"), api::RestoreParameters{container.id, deadline_ms, random_hex(32)});
  if (restored && restored->state == State::kCheckpointed)
    return {container.id, "waiting", std::string(kStaysOnDisk)};
  if (restored) return {container.id, "restored", describe_move(restored->move.value_or(api::Move{}))};
  if (at_boot && container.nodemanager)
    (void)daemon.call_for_container("Kill", api::KillParameters{.id = container.id, .force = true});
  return {container.id, "failed", restored.error().message};
}

}  // namespace

// Others may start meanwhile, in the room of jobs that end.
Result<int> checkpoint_all(const Options& options, std::optional<uint32_t> deadline_ms) {
  std::vector<Kept> results;
  for (int pass = 0; pass < kMaxPasses; ++pass) {
    const auto containers = TRY(list_containers([&](const api::Container& each) {
      const bool is_at_rest = contains(std::array{State::kLocalizing, State::kPreparing, State::kQueued,
                                                  State::kCheckpointed, State::kComplete},
                                       each.state);
      return (!is_at_rest || is_between_states(each) || each.saved_for == api::SavedFor::kPreemption) &&
             std::ranges::find(results, each.id, &Kept::id) == results.end();
    }));
    do_to_each(
        options, containers, [&](const auto& each) { return save_for_shutdown(each, deadline_ms); }, results);
  }
  return conclude(options, results);
}

// Those of a shutdown have their room, for which the others might wait.
Result<int> restore_all(const Options& options, std::optional<uint32_t> deadline_ms) {
  std::vector<Kept> results;
  auto containers = TRY(list_containers([&](const api::Container& each) {
    return each.saved_for == api::SavedFor::kShutdown ||
           (each.saved_for == api::SavedFor::kRequest && !options.at_boot);
  }));
  std::stable_partition(containers.begin(), containers.end(),
                        [](const auto& each) { return each.saved_for == api::SavedFor::kShutdown; });
  do_to_each(
      options, containers, [&](const auto& each) { return restore_one(each, deadline_ms, options.at_boot); },
      results);
  return conclude(options, results);
}

}  // namespace bobbin::cli
