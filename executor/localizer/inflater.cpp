#include "executor/localizer/inflater.h"

#include <array>

namespace bobbin::localizer {

constexpr int kEitherHeader = 32;

Inflater::Inflater() { inflateInit2(&stream_, MAX_WBITS + kEitherHeader); }

// One gzip member may follow another.
Result<> Inflater::add(std::string_view bytes, const std::function<Result<>(std::string_view)>& take) {
  std::array<char, 64 << 10> block;
  stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream_.avail_in = bytes.size();
  while (stream_.avail_in > 0 || (!is_whole() && stream_.avail_out == 0)) {
    if (is_whole()) inflateReset(&stream_);
    stream_.next_out = reinterpret_cast<Bytef*>(block.data());
    stream_.avail_out = block.size();
    status_ = inflate(&stream_, Z_NO_FLUSH);
    if (status_ != Z_OK && status_ != Z_STREAM_END && status_ != Z_BUF_ERROR)
      return fail("the body is not compressed as its Content-Encoding says");
    TRY(take({block.data(), block.size() - stream_.avail_out}));
  }
  return {};
}

}  // namespace bobbin::localizer
