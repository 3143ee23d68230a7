// A job writes to a pipe, which is copied to its log. A file in the pipe's place would be emptied by
// `echo >/dev/stderr`, which opens it again.
#pragma once

#include "common/fd.h"

namespace bobbin::task {

class LogCopy {
 public:
  LogCopy() = default;
  explicit LogCopy(std::string path) : path_(std::move(path)) {}

  Result<Fd> open_log() const { return open_path(path_, O_WRONLY | O_CREAT | O_APPEND, 0640); }
  // Copies what is in the pipe now, which must not block. False at its end.
  bool copy(const Fd& pipe, const Fd& log);
  // Whether the log lacks bytes, and could not even say so.
  bool has_untold_loss() const { return lost_bytes_ > 0; }

 private:
  void append(const Fd& log, std::string_view bytes);
  void spare_the_disk(const Fd& log) const;

  std::string path_;
  size_t unchecked_bytes_ = 0;
  size_t lost_bytes_ = 0;
};

}  // namespace bobbin::task
