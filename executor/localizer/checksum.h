// Tells a move whether two nodes' sources differ. It need not withstand a forger, who is the user.
#pragma once

#include <zlib.h>

#include "common/text.h"

namespace bobbin::localizer {

class Checksum {
 public:
  void add(std::string_view bytes) {
    sum_ = crc32_z(sum_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  }
  std::string str() const { return text("crc32:", sum_); }

 private:
  uLong sum_ = 0;
};

}  // namespace bobbin::localizer
