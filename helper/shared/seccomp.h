// The containers' system-call filter. It is installed at each launch, and compiled only when its settings
// change.
#pragma once

#include "common/config.h"
#include "common/fd.h"

namespace bobbin::helper {

constexpr std::string_view kDenyKey = "seccomp.deny";
constexpr std::string_view kAllowKey = "seccomp.allow";

struct SyscallFilter {
  std::vector<std::string> denied;
  std::vector<std::string> allowed;
  std::vector<char> program;
  BOBBIN_FIELDS(denied, allowed, program)

  // Makes it the built-in list, with seccomp.deny added and seccomp.allow taken out. `compiler` is
  // bobbin-filter.
  Result<> update(const Config& config, const Fd& compiler);
  Result<> install() const;
};

}  // namespace bobbin::helper
