#pragma once

#include <string_view>

namespace bobbin {

// The text of executor/api/NAME.varlink, which the Makefile compiles in.
std::string_view interface_description(std::string_view name);

}  // namespace bobbin
