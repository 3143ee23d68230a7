// The life of a group of child containers, as one table. docs/reference/services.md draws it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "common/fields.h"

namespace bobbin {

enum class GroupState : uint8_t { kLaunching, kRunning, kExiting, kKilling, kDone };
constexpr auto names_of(GroupState /*tag*/) {
  return std::array{"LAUNCHING", "RUNNING", "EXITING", "KILLING", "DONE"};
}

enum class GroupEvent : uint8_t { kLaunch, kKill, kSucceeded, kFailed, kKilledOnRequest, kDiagnostic };
constexpr auto names_of(GroupEvent /*tag*/) {
  return std::array{"LAUNCH_CHILD_CONTAINER",
                    "KILL_CHILD_CONTAINER",
                    "CHILD_CONTAINER_EXITED_WITH_SUCCESS",
                    "CHILD_CONTAINER_EXITED_WITH_FAILURE",
                    "CHILD_CONTAINER_KILLED_ON_REQUEST",
                    "UPDATE_DIAGNOSTICS_MSG"};
}

struct GroupTransition {
  GroupState from;
  GroupEvent event;
  GroupState to;
  GroupState to_if_empty = to;  // when the event leaves no member alive
};

constexpr auto kGroupTransitions = std::to_array<GroupTransition>({
    {GroupState::kLaunching, GroupEvent::kLaunch, GroupState::kRunning},
    {GroupState::kLaunching, GroupEvent::kKill, GroupState::kKilling},
    {GroupState::kLaunching, GroupEvent::kFailed, GroupState::kExiting, GroupState::kDone},
    {GroupState::kLaunching, GroupEvent::kKilledOnRequest, GroupState::kExiting, GroupState::kDone},
    {GroupState::kLaunching, GroupEvent::kDiagnostic, GroupState::kLaunching},
    {GroupState::kRunning, GroupEvent::kLaunch, GroupState::kRunning},
    {GroupState::kRunning, GroupEvent::kKill, GroupState::kKilling},
    {GroupState::kRunning, GroupEvent::kSucceeded, GroupState::kExiting, GroupState::kDone},
    {GroupState::kRunning, GroupEvent::kFailed, GroupState::kExiting, GroupState::kDone},
    {GroupState::kRunning, GroupEvent::kKilledOnRequest, GroupState::kExiting, GroupState::kDone},
    {GroupState::kRunning, GroupEvent::kDiagnostic, GroupState::kRunning},
    {GroupState::kExiting, GroupEvent::kLaunch, GroupState::kExiting},
    {GroupState::kExiting, GroupEvent::kKill, GroupState::kKilling},
    {GroupState::kExiting, GroupEvent::kSucceeded, GroupState::kExiting, GroupState::kDone},
    {GroupState::kExiting, GroupEvent::kFailed, GroupState::kExiting, GroupState::kDone},
    {GroupState::kExiting, GroupEvent::kKilledOnRequest, GroupState::kExiting, GroupState::kDone},
    {GroupState::kExiting, GroupEvent::kDiagnostic, GroupState::kExiting},
    {GroupState::kKilling, GroupEvent::kLaunch, GroupState::kKilling},
    {GroupState::kKilling, GroupEvent::kKill, GroupState::kKilling},
    {GroupState::kKilling, GroupEvent::kSucceeded, GroupState::kKilling, GroupState::kDone},
    {GroupState::kKilling, GroupEvent::kFailed, GroupState::kKilling, GroupState::kDone},
    {GroupState::kKilling, GroupEvent::kKilledOnRequest, GroupState::kKilling, GroupState::kDone},
    {GroupState::kKilling, GroupEvent::kDiagnostic, GroupState::kKilling},
});

constexpr std::optional<GroupState> next_state(GroupState from, GroupEvent event, bool empty) {
  for (const GroupTransition& row : kGroupTransitions) {
    if (row.from == from && row.event == event) return empty ? row.to_if_empty : row.to;
  }
  return std::nullopt;
}

}  // namespace bobbin
