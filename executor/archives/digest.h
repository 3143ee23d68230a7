// SHA-256 digests.
#pragma once

#include <functional>

#include "common/fd.h"

namespace bobbin {

using Take = std::function<Result<>(std::string_view)>;

// In lower-case hexadecimal.
Result<std::string> sha256_of(std::string_view bytes);
Result<std::string> sha256_of_blocks(const std::function<Result<>(const Take&)>& read);

// Hands the file to `take` from its start, in constant memory.
Result<> read_blocks(const Fd& file, const Take& take);

}  // namespace bobbin
