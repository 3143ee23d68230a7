// Copying between descriptors.
#pragma once

#include <unistd.h>

#include <array>

#include "common/fd.h"

namespace bobbin {

inline Result<> copy_contents(int from, int to) {
  std::array<char, 32 << 10> buffer;
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(from, buffer.data(), buffer.size()));
    if (count <= 0) return check(count, "read");
    TRY(write_all(to, {buffer.data(), static_cast<size_t>(count)}));
  }
}

}  // namespace bobbin
