#include "executor/daemon/state/stored_record.h"

#include "executor/json/value.h"

namespace bobbin::daemon {
namespace {

// Version 1 was flat. Each key is OLD, OLD>NEW, or OLD>INNER>NEW.
constexpr std::string_view kCoreKeys =
    "state arrival created_ms uid client_pid work_dir log_dir cache_dir starts removing diagnostics timeline "
    "moments_left_out";
constexpr auto kGroupedKeys = std::to_array<std::pair<const char*, const char*>>({
    {"attempt",
     "attempt>number boot_id cgroup_parent linger_ms started_ms pid monitor_pid engine_cgroups released"},
    {"pause", "paused_by>by paused_ms>asked_ms frozen_ms"},
    {"stop", "kill_ordered_ms>ordered_ms kill_at_ms killed_while_paused>while_paused kill_status>status"},
    {"exit", "exit_status>status finished_ms>time_ms refusal final_usage>usage"},
    {"resources", "resources>list last_resource>last cache_mount"},
    {"upgrade",
     "upgraded_through>through command former_command restart swaps restart_token>token "
     "restart_failure>failure probation_ms probation_ends_ms"},
    {"image", "image>id image_config>config network image_archives>archives"},
    {"moves",
     "transit move>report former_move>former move_token>token left_by files_went_along checkpoint view "
     "kept_dirs"},
    {"scheduling",
     "preempted_for type_is_pending pause>swaps_out>swaps_out pause>oom_kills_before>oom_kills_before"},
});

json::Object pick(const json::Value& flat, std::string_view keys) {
  json::Object members;
  for (const std::string& key : split(keys, ' ')) {
    const auto names = split(key, '>');
    members.push_back({names.back(), names.size() == 3 ? flat[names[0]][names[1]] : flat[names.front()]});
  }
  return members;
}

json::Value from_version_1(const json::Value& flat) {
  json::Object record = pick(flat, kCoreKeys);
  for (const auto& [group, keys] : kGroupedKeys) record.push_back({group, json::Value(pick(flat, keys))});
  return json::Value(std::move(record));
}

}  // namespace

// An old row is converted as it is opened, and written anew at its next change. So a full disk stops no
// upgrade.
Result<Record> parse_record(std::string_view stored) {
  const json::Value value = TRY(json::parse(stored));
  Record record = TRY(json::to<Record>(value["version"].is_null() ? from_version_1(value) : value));
  if (value["arrival"].is_null()) return fail("it is no container's record");
  if (record.version == Record().version) return record;
  return fail("it has version ", record.version, ", from a later Bobbin: install that release again");
}

}  // namespace bobbin::daemon
