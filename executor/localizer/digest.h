#pragma once

#include <functional>

#include "executor/localizer/pulse.h"

namespace bobbin::localizer {

using Take = std::function<Result<>(std::string_view)>;

// Of the whole file, in lower-case hexadecimal.
Result<std::string> sha256_of(const Fd& file, Pulse& pulse);
Result<std::string> sha256_of(std::string_view bytes);
Result<std::string> sha256_of_blocks(const std::function<Result<>(const Take&)>& read);

// Hands the file to `take` from its start, in constant memory.
Result<> read_blocks(const Fd& file, const Take& take);

}  // namespace bobbin::localizer
