// The types of io.bobbin.Diagnostics.varlink.
#pragma once

#include "executor/api/types.h"

namespace bobbin::api {

constexpr std::string_view kDiagnostics = "io.bobbin.Diagnostics";

inline std::string diagnostics_method(std::string_view name) { return text(kDiagnostics, ".", name); }

struct Moment {
  std::string time;
  State state = State::kQueued;
  std::string reason;
  BOBBIN_FIELDS(time, state, reason)
};

struct Explanation {
  std::string id;
  std::string user;
  State state = State::kQueued;
  int32_t exit_status = kStatusUnknown;
  bool removed = false;
  std::string summary;
  std::optional<Move> move;
  std::vector<Moment> timeline;
  uint64_t left_out = 0;
  std::optional<std::string> preempted_for;
  BOBBIN_FIELDS(id, user, state, exit_status, removed, summary, move, timeline, left_out, preempted_for)
};

struct Load {
  std::string id;
  std::string user;
  State state = State::kQueued;
  ExecutionType execution_type = ExecutionType::kGuaranteed;
  Limits limits;
  Usage usage;
  Pressure pressure;
  std::string application;  // YARN's
  int64_t created_ms = 0;
  BOBBIN_FIELDS(id, user, state, execution_type, limits, usage, pressure, application, created_ms)
};

struct Sample {
  std::vector<Load> containers;
  uint64_t complete = 0;
  BOBBIN_FIELDS(containers, complete)
};

struct MetricsReply {
  std::string text;
  BOBBIN_FIELDS(text)
};

struct ExecParameters {
  std::string id;
  std::vector<std::string> command;
  std::vector<std::string> environment;
  BOBBIN_FIELDS(id, command, environment)
};

enum class LeftoverKind : uint8_t { kCgroup, kRecord, kDockerRecord, kImages, kDirectory };
constexpr auto names_of(LeftoverKind /*tag*/) {
  return std::array{"cgroup", "record", "docker_record", "images", "directory"};
}

struct CollectParameters {
  LeftoverKind kind = LeftoverKind::kRecord;
  std::string name;
  std::vector<std::string> users;
  bool dry_run = false;
  BOBBIN_FIELDS(kind, name, users, dry_run)
};

struct CollectReply {
  bool left_over = false;
  BOBBIN_FIELDS(left_over)
};

}  // namespace bobbin::api
