#pragma once

#include "executor/daemon/state/container.h"

namespace bobbin::daemon {

// Its work directory if that holds anything that Bobbin did not put there, and its /tmp if a file there has
// content.
std::vector<std::string> directories_with_results(const Container& container);
// The second alone. It lies outside the work directory, and no move carries it.
std::optional<std::string> tmp_with_results(const Container& container);

}  // namespace bobbin::daemon
