// The start of each of root's modules. The helper has checked the caller and the configuration.
#pragma once

#include "common/operations.h"
#include "helper/shared/dispatch.h"

namespace bobbin::helper {

using Decoder = Result<Work> (*)(size_t row, std::string_view request, const Records& records);

// Performs the one request that the helper has handed over, and returns the program's exit status.
int serve_handover(const std::vector<std::string>& arguments, Decoder decoder);

template <Module kOwn>
int run_module(const std::vector<std::string>& arguments) {
  return serve_handover(arguments, decode<kOwn>);
}

}  // namespace bobbin::helper
