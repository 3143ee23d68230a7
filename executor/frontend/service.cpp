#include "executor/frontend/service.h"

namespace bobbin::frontend {

Result<> apply_service_variables(const json::Value& environment, api::Spec& spec) {
  auto variable = [&](std::string_view name) { return environment[name].string(); };
  spec.child_of = variable("BOBBIN_CHILD_OF");
  if (spec.child_of) spec.child_group = variable("BOBBIN_CHILD_GROUP");
  if (variable("BOBBIN_SERVICE") != "1") return {};
  api::ServiceSpec& service = spec.service.emplace();
  const std::string timeout = variable("BOBBIN_SERVICE_TIMEOUT_MS").value_or(text(service.timeout_ms));
  const auto parsed = parse_number<uint32_t>(timeout);
  if (!parsed)
    return fail(Cause::kInvalid, "BOBBIN_SERVICE_TIMEOUT_MS: ", quote(timeout), " is not a whole number");
  service.timeout_ms = *parsed;
  return {};
}

}  // namespace bobbin::frontend
