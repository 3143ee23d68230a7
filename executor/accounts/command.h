// Commands: those that are run to their end, and those that are printed for an operator to run.
#pragma once

#include <vector>

#include "common/result.h"

namespace bobbin::admin {

// Returns the end of what it printed, and fails with that unless it exits with 0. The program is named by its
// path.
Result<std::string> run_command(const std::vector<std::string>& words);

// One word for sh, which stays text whatever it holds, and has no control character in it.
std::string shell_word(std::string_view word);

}  // namespace bobbin::admin
