#include "executor/frontend/description.h"

#include "executor/api/address.h"
#include "executor/frontend/service.h"
#include "executor/json/units.h"
#include "executor/json/value.h"

namespace bobbin::frontend {
namespace {

constexpr uint32_t kVersion = 1;

struct Description {
  uint32_t version = 0;
  ExecutionType execution_type = ExecutionType::kGuaranteed;
  int64_t memory_bytes = 0;
  int32_t vcores = 0;
  json::Value environment;
  BOBBIN_FIELDS(version, execution_type, memory_bytes, vcores, environment)
};

std::optional<std::string> variable(const Description& described, std::string_view name) {
  const auto value = described.environment[name].string();
  return value != "" ? value : std::nullopt;
}

Result<api::Origin> origin_of(const Description& described, const std::string& id) {
  api::Origin origin{id, variable(described, "BOBBIN_RELOCATE_FROM").value_or("")};
  TRY(context(Address::parse(origin.from), "BOBBIN_RELOCATE_FROM"));
  const auto mode = enum_named<api::MoveMode>(variable(described, "BOBBIN_RELOCATE_MODE").value_or("auto"));
  if (!mode) return fail("BOBBIN_RELOCATE_MODE must be one of auto, live, restart");
  origin.mode = *mode;
  if (const auto deadline = variable(described, "BOBBIN_RELOCATE_DEADLINE"))
    origin.deadline_ms = TRY(context(parse_duration_ms(*deadline), "BOBBIN_RELOCATE_DEADLINE"));
  origin.keep_origin = variable(described, "BOBBIN_RELOCATE_KEEP_ORIGIN") == "1";
  origin.break_connections = variable(described, "BOBBIN_RELOCATE_BREAK_CONNECTIONS") == "1";
  return origin;
}

}  // namespace

Result<> apply_description(std::string_view content, api::Spec& spec) {
  const Description described = TRY(json::parse_as<Description>(content));
  if (described.version != kVersion)
    return fail("its version is ", described.version, ", not ", kVersion,
                ": use the bobbin-yarn.jar of this install");
  spec.execution_type = described.execution_type;
  if (std::cmp_greater_equal(described.memory_bytes, kMinMemoryBytes))
    spec.limits.memory_bytes = described.memory_bytes;
  if (described.vcores > 0 && described.vcores <= kMaxCpus) spec.limits.cpus = described.vcores;
  if (variable(described, "BOBBIN_MOVABLE") == "1") spec.isolation = Isolation::kMovable;
  if (const auto id = variable(described, "BOBBIN_RELOCATE_ID")) spec.origin = TRY(origin_of(described, *id));
  return apply_service_variables(described.environment, spec);
}

}  // namespace bobbin::frontend
