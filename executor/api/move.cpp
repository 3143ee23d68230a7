#include "executor/api/move.h"

#include "executor/json/units.h"

namespace bobbin::api {

std::string describe_move(const Move& move) {
  const std::string size = format_size(move.bytes);
  const std::string where = text(move.kind == MoveKind::kIn ? "from " : "to ", move.peer);
  if (move.phase != MovePhase::kDone && move.phase != MovePhase::kUnsettled) {
    return text(move.peer.empty() ? name_of(move.kind) : where, ": ", name_of(move.phase), ", ",
                move.failure.empty() ? size + " so far" : move.failure);
  }
  if (move.kind == MoveKind::kCheckpoint && move.bytes == 0) return "checked: it can be saved";
  if (move.kind == MoveKind::kCheckpoint)
    return text("checkpointed: ", size, ", frozen for ", move.downtime_ms, " ms");
  if (move.kind == MoveKind::kRestore) return text("restored from ", size, " in ", move.restore_ms, " ms");
  if (move.phase == MovePhase::kUnsettled && (move.kind == MoveKind::kOut || !move.failure.empty()))
    return text(where, ": UNSETTLED", move.failure.empty() ? "" : ", ", move.failure);
  if (move.mode == MoveMode::kRestart)
    return text("moved ", where, " by a restart", move.reason.empty() ? "" : ", because ", move.reason);
  return text("moved ", where, " live: ", size, " in ", move.rounds, move.rounds == 1 ? " round" : " rounds",
              ", down for ", move.downtime_ms, " ms (", move.restore_ms, " to restore)",
              move.reason.empty() ? "" : "; ", move.reason);
}

}  // namespace bobbin::api
