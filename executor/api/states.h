// A container's life, as one table. docs/design/architecture.md draws it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "common/fields.h"

namespace bobbin {

enum class State : uint8_t {
  kQueued,
  kLocalizing,
  kPreparing,
  kStarting,
  kRunning,
  kPausing,
  kPaused,
  kResuming,
  kReinitializing,
  kCheckpointed,
  kRelocating,
  kKilling,
  kComplete
};
constexpr auto names_of(State /*tag*/) {
  return std::array{"QUEUED",     "LOCALIZING", "PREPARING", "STARTING",       "RUNNING",
                    "PAUSING",    "PAUSED",     "RESUMING",  "REINITIALIZING", "CHECKPOINTED",
                    "RELOCATING", "KILLING",    "COMPLETE"};
}

enum class Trigger : uint8_t {
  kStart,
  kStarted,
  kInterrupted,
  kPause,
  kFrozen,
  kResume,
  kThawed,
  kKill,
  kEnded,
  kLocalize,
  kLocalized,
  kReinitialize,
  kPrepare,
  kPrepared,
  kRelocate,
  kStay,
  kStayPaused,
  kCheckpointed,
  kRestore
};
constexpr auto names_of(Trigger /*tag*/) {
  return std::array{"start",     "started",      "interrupted",  "pause",    "frozen",
                    "resume",    "thawed",       "kill",         "ended",    "localize",
                    "localized", "reinitialize", "prepare",      "prepared", "relocate",
                    "stay",      "stay_paused",  "checkpointed", "restore"};
}

struct Transition {
  State from;
  Trigger trigger;
  State to;
};

constexpr auto kTransitions = std::to_array<Transition>({
    {State::kLocalizing, Trigger::kLocalized, State::kQueued},
    {State::kLocalizing, Trigger::kPrepare, State::kPreparing},
    {State::kLocalizing, Trigger::kCheckpointed, State::kCheckpointed},
    {State::kLocalizing, Trigger::kEnded, State::kComplete},
    {State::kPreparing, Trigger::kPrepared, State::kQueued},
    {State::kPreparing, Trigger::kLocalize, State::kLocalizing},
    {State::kPreparing, Trigger::kEnded, State::kComplete},
    {State::kQueued, Trigger::kLocalize, State::kLocalizing},
    {State::kQueued, Trigger::kStart, State::kStarting},
    {State::kQueued, Trigger::kRelocate, State::kRelocating},
    {State::kQueued, Trigger::kCheckpointed, State::kCheckpointed},
    {State::kQueued, Trigger::kEnded, State::kComplete},
    {State::kStarting, Trigger::kStarted, State::kRunning},
    {State::kStarting, Trigger::kInterrupted, State::kQueued},
    {State::kStarting, Trigger::kPrepare, State::kPreparing},
    {State::kStarting, Trigger::kKill, State::kKilling},
    {State::kStarting, Trigger::kCheckpointed, State::kCheckpointed},
    {State::kStarting, Trigger::kEnded, State::kComplete},
    {State::kRunning, Trigger::kPause, State::kPausing},
    {State::kRunning, Trigger::kResume, State::kResuming},
    {State::kRunning, Trigger::kReinitialize, State::kReinitializing},
    {State::kRunning, Trigger::kKill, State::kKilling},
    {State::kRunning, Trigger::kRelocate, State::kRelocating},
    {State::kRunning, Trigger::kEnded, State::kComplete},
    {State::kPausing, Trigger::kFrozen, State::kPaused},
    {State::kPausing, Trigger::kResume, State::kResuming},
    {State::kPausing, Trigger::kReinitialize, State::kReinitializing},
    {State::kPausing, Trigger::kKill, State::kKilling},
    {State::kPausing, Trigger::kEnded, State::kComplete},
    {State::kPaused, Trigger::kPause, State::kPausing},
    {State::kPaused, Trigger::kResume, State::kResuming},
    {State::kPaused, Trigger::kKill, State::kKilling},
    {State::kPaused, Trigger::kRelocate, State::kRelocating},
    {State::kPaused, Trigger::kEnded, State::kComplete},
    {State::kResuming, Trigger::kThawed, State::kRunning},
    {State::kResuming, Trigger::kPause, State::kPausing},
    {State::kResuming, Trigger::kReinitialize, State::kReinitializing},
    {State::kResuming, Trigger::kKill, State::kKilling},
    {State::kResuming, Trigger::kEnded, State::kComplete},
    {State::kReinitializing, Trigger::kStarted, State::kRunning},
    {State::kReinitializing, Trigger::kKill, State::kKilling},
    {State::kReinitializing, Trigger::kEnded, State::kComplete},
    {State::kCheckpointed, Trigger::kRestore, State::kQueued},
    {State::kCheckpointed, Trigger::kEnded, State::kComplete},
    {State::kRelocating, Trigger::kStay, State::kResuming},
    {State::kRelocating, Trigger::kStayPaused, State::kPausing},
    {State::kRelocating, Trigger::kStart, State::kStarting},
    {State::kRelocating, Trigger::kCheckpointed, State::kCheckpointed},
    {State::kRelocating, Trigger::kKill, State::kKilling},
    {State::kRelocating, Trigger::kEnded, State::kComplete},
    {State::kKilling, Trigger::kCheckpointed, State::kCheckpointed},
    {State::kKilling, Trigger::kEnded, State::kComplete},
    {State::kComplete, Trigger::kRestore, State::kQueued},
});

constexpr std::optional<State> next_state(State from, Trigger trigger) {
  for (const Transition& row : kTransitions) {
    if (row.from == from && row.trigger == trigger) return row.to;
  }
  return std::nullopt;
}

}  // namespace bobbin
