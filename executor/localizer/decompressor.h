// Undoes a whole file's compression. Left to itself, libarchive checks no gzip CRC, and stops before the
// checksum that ends the other formats.
#pragma once

#include <memory>

#include "common/fd.h"

namespace bobbin::localizer {

class Decompressor {
 public:
  // Null if the file is not compressed.
  static Result<std::unique_ptr<Decompressor>> open(const Fd& file);

  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  // Good until the next call. Empty at the end, once that has been found whole.
  virtual Result<std::string_view> read() = 0;
};

}  // namespace bobbin::localizer
