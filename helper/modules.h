// Optional features. Each is a program that is not setuid and that only root may execute.
#pragma once

#include "helper/shared/perform.h"

namespace bobbin::helper {

// Those that are installed. They are held open, as the other programs are.
using Modules = std::array<Fd, names_of(Module{}).size()>;
Modules open_modules();

// Returns only on failure, such as when the module is absent or disabled. The module keeps `slot`.
Result<> execute_module(const Context& helper, const Modules& modules, const Rights& rights,
                        std::string_view request, const Call& call, const Fd& slot);

}  // namespace bobbin::helper
