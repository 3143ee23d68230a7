// `checkpoint --all` and `restore --all`, which a shutdown and a boot run too.
#pragma once

#include "executor/cli/options.h"

namespace bobbin::cli {

constexpr std::string_view kStaysOnDisk =
    "it is paused and has no room, so it stays on disk until it is resumed";

Result<int> checkpoint_all(const Options& options, std::optional<uint32_t> deadline_ms);
Result<int> restore_all(const Options& options, std::optional<uint32_t> deadline_ms);

}  // namespace bobbin::cli
