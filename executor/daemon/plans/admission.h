// Checks a spec, and makes the container that it describes. It makes no system call but for a random id.
#pragma once

#include "executor/daemon/state/container.h"
#include "executor/settings/settings.h"

namespace bobbin::daemon {

Result<> check_limits(const api::Limits& limits);
Result<> check_command(const std::vector<std::string>& command, const std::vector<std::string>& environment);
// Programs disagree on which of two values wins, so only the last is kept.
void drop_overridden(std::vector<std::string>& environment);
Result<> check_token(const std::string& token);
Result<ContainerPtr> admit(api::Spec spec, size_t attachments, const Settings& settings);

}  // namespace bobbin::daemon
