// Undoes a body's gzip or deflate encoding as it comes. libcurl would not notice that the end is missing.
#pragma once

#include <zlib.h>

#include <functional>

#include "common/result.h"

namespace bobbin::localizer {

class Inflater {
 public:
  Inflater();
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  Result<> add(std::string_view bytes, const std::function<Result<>(std::string_view)>& take);
  bool is_whole() const { return status_ == Z_STREAM_END; }

 private:
  z_stream stream_{};
  int status_ = Z_OK;
};

}  // namespace bobbin::localizer
