// The configuration, for programs that are not root. Hadoop advises the mode 0400 for its file.
#pragma once

#include "common/config.h"

namespace bobbin::client {

// From the file or, if only root may read that, from a helper that is started for the purpose.
Result<Config> read_config();

}  // namespace bobbin::client
