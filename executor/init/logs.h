// A detached job writes to pipes, and its init copies them to the logs. A file in their place would be
// emptied by `echo >/dev/stderr`, which opens it again.
#pragma once

#include <array>

#include "common/fd.h"

namespace bobbin::init {

class Logs {
 public:
  // Makes standard output and standard error lead to `stdout` and `stderr` in the directory: straight, if no
  // init stays to copy.
  Result<> open(const std::string& directory, bool copied);
  // Closes every descriptor but its own, and `spared`.
  void close_the_rest(int spared) const;

  std::array<int, 2> pipes() const { return {streams_[0].pipe.get(), streams_[1].pipe.get()}; }
  // Copies what is in the pipes now.
  void copy();
  // Whether a log lacks bytes, and could not even say so.
  bool has_untold_loss() const { return streams_[0].lost_bytes + streams_[1].lost_bytes > 0; }

 private:
  struct Stream {
    Fd pipe;
    Fd log;
    std::string path;
    size_t unchecked_bytes = 0;
    size_t lost_bytes = 0;
  };

  static void append(Stream& stream, std::string_view bytes);
  static void spare_the_disk(const Stream& stream);

  std::array<Stream, 2> streams_;
};

}  // namespace bobbin::init
