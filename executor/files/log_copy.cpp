#include "executor/files/log_copy.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <array>

#include "executor/files/long_logs.h"

namespace bobbin::task {
namespace {

constexpr size_t kCheckEveryBytes = 256 << 10;
constexpr uint64_t kLargestReserve = 256 << 20;
constexpr int kMostReads = 16;  // enough for the largest pipe that a user can make

}  // namespace

bool LogCopy::copy(const Fd& pipe, const Fd& log) {
  static std::array<char, 64 << 10> buffer;
  if (lost_bytes_ > 0) append(log, "");
  for (int reads = 0; reads < kMostReads; ++reads) {
    const ssize_t count = read(pipe.get(), buffer.data(), buffer.size());
    if (count <= 0) return count < 0 && errno != EBADF;
    append(log, {buffer.data(), static_cast<size_t>(count)});
    if ((unchecked_bytes_ += count) < kCheckEveryBytes) continue;
    unchecked_bytes_ = 0;
    spare_the_disk(log);
  }
  return true;
}

void LogCopy::append(const Fd& log, std::string_view bytes) {
  if (lost_bytes_ > 0 &&
      write_all(log.get(), text("\nbobbin: up to ", lost_bytes_, " bytes could not be written here\n")))
    lost_bytes_ = 0;
  if (lost_bytes_ > 0 || !write_all(log.get(), bytes)) lost_bytes_ += bytes.size();
}

// On a full disk the node could launch and pause nothing. So a large log loses its older half first.
void LogCopy::spare_the_disk(const Fd& log) const {
  struct statvfs disk {};
  if (fstatvfs(log.get(), &disk) < 0) return;
  const uint64_t reserve = std::min<uint64_t>(disk.f_blocks * disk.f_frsize / 10, kLargestReserve);
  const auto status = log.status();
  if (disk.f_bavail * disk.f_frsize >= reserve || !status) return;
  const uint64_t bytes = bytes_of_log(*status);
  if (bytes > reserve / 4) (void)keep_end_of_log(log, path_, bytes / 2);
}

}  // namespace bobbin::task
