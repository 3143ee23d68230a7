// What a container's spec and status say of checkpoints and moves.
#pragma once

#include <string>

#include "common/fields.h"

namespace bobbin::api {

enum class MoveMode : uint8_t { kAuto, kLive, kRestart };
constexpr auto names_of(MoveMode /*tag*/) { return std::array{"auto", "live", "restart"}; }

// Where a container is to be pulled from.
struct Origin {
  std::string id;
  std::string from;  // HOST:PORT
  MoveMode mode = MoveMode::kAuto;
  std::optional<uint32_t> deadline_ms;
  bool keep_origin = false;
  bool break_connections = false;
  BOBBIN_FIELDS(id, from, mode, deadline_ms, keep_origin, break_connections)
};

enum class SavedFor : uint8_t { kRequest, kShutdown, kPreemption };
constexpr auto names_of(SavedFor /*tag*/) { return std::array{"request", "shutdown", "preemption"}; }

enum class MoveKind : uint8_t { kIn, kOut, kCheckpoint, kRestore };
constexpr auto names_of(MoveKind /*tag*/) { return std::array{"in", "out", "checkpoint", "restore"}; }

enum class MovePhase : uint8_t { kWaiting, kCopying, kFrozen, kStarting, kUnsettled, kDone, kFailed };
constexpr auto names_of(MovePhase /*tag*/) {
  return std::array{"WAITING", "COPYING", "FROZEN", "STARTING", "UNSETTLED", "DONE", "FAILED"};
}

// The latest move, checkpoint or restore.
struct Move {
  MoveKind kind = MoveKind::kIn;
  MoveMode mode = MoveMode::kLive;
  MovePhase phase = MovePhase::kWaiting;
  std::string peer;
  std::string reason;  // why it is not live, or has no pre-copy
  uint32_t rounds = 0;
  uint64_t bytes = 0;
  uint64_t downtime_ms = 0;
  uint64_t restore_ms = 0;  // part of the downtime
  std::string failure;
  BOBBIN_FIELDS(kind, mode, phase, peer, reason, rounds, bytes, downtime_ms, restore_ms, failure)
};

// Its progress or its report, in a line.
std::string describe_move(const Move& move);

}  // namespace bobbin::api
