// The types of io.bobbin.Moves.varlink.
#pragma once

#include "executor/api/types.h"

namespace bobbin::api {

constexpr std::string_view kMoves = "io.bobbin.Moves";
constexpr uint32_t kDefaultDeadlineMs = 600'000;

inline std::string moves_method(std::string_view name) { return text(kMoves, ".", name); }

struct CheckpointParameters {
  std::string id;
  bool leave_running = false;
  std::optional<uint32_t> deadline_ms;
  std::string token;
  bool for_shutdown = false;
  bool only_check = false;
  BOBBIN_FIELDS(id, leave_running, deadline_ms, token, for_shutdown, only_check)
};

struct RestoreParameters {
  std::string id;
  std::optional<uint32_t> deadline_ms;
  std::string token;
  BOBBIN_FIELDS(id, deadline_ms, token)
};

struct ImportParameters {
  std::optional<std::string> new_id;
  std::optional<uint32_t> deadline_ms;
  std::string token;
  BOBBIN_FIELDS(new_id, deadline_ms, token)
};

struct RelocateParameters {
  Origin origin;
  std::string token;
  BOBBIN_FIELDS(origin, token)
};

struct SendAwayParameters {
  std::string id;
  std::string to;
  MoveMode mode = MoveMode::kAuto;
  std::optional<uint32_t> deadline_ms;
  bool break_connections = false;
  BOBBIN_FIELDS(id, to, mode, deadline_ms, break_connections)
};

struct SetOpenParameters {
  bool open = false;
  BOBBIN_FIELDS(open)
};

struct SettleParameters {
  std::string id;
  std::optional<bool> moved;
  BOBBIN_FIELDS(id, moved)
};

}  // namespace bobbin::api
