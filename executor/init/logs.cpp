#include "executor/init/logs.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "executor/worker/long_logs.h"

namespace bobbin::init {
namespace {

constexpr size_t kCheckEveryBytes = 256 << 10;
constexpr uint64_t kLargestReserve = 256 << 20;
constexpr int kMostReads = 16;  // enough for the largest pipe that a user can make

}  // namespace

Result<> Logs::open(const std::string& directory, bool copied) {
  int number = STDOUT_FILENO;
  for (Stream& stream : streams_) {
    stream.path = text(directory, number == STDOUT_FILENO ? "/stdout" : "/stderr");
    stream.log = TRY(open_path(stream.path, O_WRONLY | O_CREAT | O_APPEND, 0640));
    FdPair ends = copied ? TRY(make_pipe()) : FdPair{};
    if (copied) TRY(check(fcntl(ends.first.get(), F_SETFL, O_NONBLOCK), "fcntl"));
    TRY(check(dup2((copied ? ends.second : stream.log).get(), number++), "redirect to ", stream.path));
    stream.pipe = std::move(ends.first);
  }
  return {};
}

void Logs::close_the_rest(int spared) const {
  std::array kept = {spared, streams_[0].pipe.get(), streams_[0].log.get(), streams_[1].pipe.get(),
                     streams_[1].log.get()};
  std::ranges::sort(kept);
  int next = 0;
  for (const int each : kept) {
    if (each > next) close_range(next, each - 1, 0);
    next = std::max(next, each + 1);
  }
  close_range(next, ~0U, 0);
}

void Logs::copy() {
  static std::array<char, 64 << 10> buffer;
  for (Stream& stream : streams_) {
    if (stream.lost_bytes > 0) append(stream, "");
    for (int reads = 0; stream.pipe && reads < kMostReads; ++reads) {
      const ssize_t count = read(stream.pipe.get(), buffer.data(), buffer.size());
      if (count == 0) stream.pipe.close();
      if (count <= 0) break;
      append(stream, {buffer.data(), static_cast<size_t>(count)});
      if ((stream.unchecked_bytes += count) < kCheckEveryBytes) continue;
      stream.unchecked_bytes = 0;
      spare_the_disk(stream);
    }
  }
}

void Logs::append(Stream& stream, std::string_view bytes) {
  if (stream.lost_bytes > 0 && write_all(stream.log.get(), text("\nbobbin: up to ", stream.lost_bytes,
                                                                " bytes could not be written here\n")))
    stream.lost_bytes = 0;
  if (stream.lost_bytes > 0 || !write_all(stream.log.get(), bytes)) stream.lost_bytes += bytes.size();
}

// On a full disk the node could launch and pause nothing. So a large log loses its older half first.
void Logs::spare_the_disk(const Stream& stream) {
  struct statvfs disk {};
  if (fstatvfs(stream.log.get(), &disk) < 0) return;
  const uint64_t reserve = std::min<uint64_t>(disk.f_blocks * disk.f_frsize / 10, kLargestReserve);
  const auto status = stream.log.status();
  if (disk.f_bavail * disk.f_frsize >= reserve || !status) return;
  const uint64_t bytes = task::bytes_of_log(*status);
  if (bytes > reserve / 4) (void)task::keep_end_of_log(stream.log, stream.path, bytes / 2);
}

}  // namespace bobbin::init
