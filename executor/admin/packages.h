// The commands that install things, in the words of this host's package manager.
#pragma once

#include "common/operation_table.h"
#include "common/result.h"

namespace bobbin::admin {

// Whether or not it is installed already.
std::string command_to_install(std::string_view package);
// Puts the programs back as they were built.
std::string command_to_reinstall(std::string_view package = "bobbin");
std::string command_to_load_module();

// For Docker's module and that of checkpoints, which have packages of their own. The error says how to get
// it.
Result<> check_installed(Module module);

}  // namespace bobbin::admin
