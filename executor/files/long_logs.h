// Measuring and trimming a log of a container, or of one of its children.
#pragma once

#include <algorithm>

#include "common/fd.h"

namespace bobbin::task {

constexpr std::string_view kTrimmedMark = ".trimmed";  // an empty file beside the log

// It is measured by its blocks, since what was cut away is a hole.
inline uint64_t bytes_of_log(const struct stat& status) {
  return std::min<off_t>(status.st_blocks * 512, status.st_size);
}

inline bool is_long_log(const Fd& directory, const std::string& name, uint64_t max_bytes) {
  struct stat status {};
  return (name.ends_with("stdout") || name.ends_with("stderr")) &&
         fstatat(directory.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         S_ISREG(status.st_mode) && bytes_of_log(status) > max_bytes;
}

inline Result<> keep_end_of_log(const Fd& log, const std::string& path, uint64_t bytes) {
  const struct stat status = TRY(log.status());
  const off_t blocks = (status.st_size - static_cast<off_t>(bytes)) / status.st_blksize;
  if (blocks <= 0) return {};
  TRY(open_path(text(path, kTrimmedMark), O_RDONLY | O_CREAT | O_NONBLOCK | O_NOFOLLOW, 0640));
  return check(
      fallocate(log.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, blocks * status.st_blksize),
      "cut away the start of ", printable(path));
}

}  // namespace bobbin::task
