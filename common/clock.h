#pragma once

#include <chrono>
#include <cstdint>

namespace bobbin {

// Milliseconds since 1970, for times that are stored or shown.
inline int64_t now_ms() {
  using std::chrono::duration_cast, std::chrono::milliseconds, std::chrono::system_clock;
  return duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();
}

}  // namespace bobbin
