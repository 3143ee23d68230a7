#pragma once

#include <functional>

#include "executor/localizer/pulse.h"

namespace bobbin::localizer {

// Of the whole file, in lower-case hexadecimal.
Result<std::string> sha256_of(const Fd& file, Pulse& pulse);
Result<std::string> sha256_of(std::string_view bytes);

// Hands the file to `take` from its start, in constant memory.
Result<> read_blocks(const Fd& file, const std::function<Result<>(std::string_view)>& take);

}  // namespace bobbin::localizer
