// The containers' system-call filter. It is compiled once, and installed at each launch.
#pragma once

#include <linux/filter.h>

#include <vector>

#include "common/result.h"

namespace bobbin::helper {

class SyscallFilter {
 public:
  static Result<SyscallFilter> compile();
  Result<> install() const;

 private:
  std::vector<sock_filter> program_;
};

}  // namespace bobbin::helper
