// What one check of `bobbin doctor` reports. `container-executor --checksetup` reads it too.
#pragma once

#include <vector>

#include "common/result.h"

namespace bobbin::admin {

enum class Status : uint8_t { kOk, kWarn, kFail };
constexpr auto names_of(Status /*tag*/) { return std::array{"ok", "warn", "fail"}; }

struct Finding {
  std::string check;
  Status status = Status::kOk;
  std::string message;
  std::string fix;       // a command for root's sh, where there is one
  bool skipped = false;  // a canary that was not run
  BOBBIN_FIELDS(check, status, message, fix, skipped)
};

using Findings = std::vector<Finding>;

}  // namespace bobbin::admin
