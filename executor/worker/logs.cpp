// Reading and trimming a container's logs.
#include <poll.h>
#include <unistd.h>

#include "common/directory.h"
#include "common/socket.h"
#include "executor/files/long_logs.h"
#include "executor/tasks/worker.h"

namespace bobbin::task {
namespace {

// An inotify instance would count against the user's own small allowance, and misses writes over NFS.
constexpr int kFollowIntervalMs = 50;

class Log {
 public:
  Log(std::string path, int output) : path_(std::move(path)), output_(output) {}

  // Copies what is new. A log that does not exist yet is empty.
  Result<> catch_up() {
    if (file_) TRY(copy_rest());
    auto named = open_path(path_, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (failed_with(named, ENOENT)) return {};
    Fd latest = TRY(std::move(named));
    const struct stat status = TRY(latest.status());
    if (!S_ISREG(status.st_mode)) return fail(path_, " is not a regular file");
    if (file_ && status.st_ino == TRY(file_.status()).st_ino) return {};
    file_ = std::move(latest);  // new, or rotated
    return copy_rest();
  }

 private:
  Result<> copy_rest() {
    if (lseek(file_.get(), 0, SEEK_CUR) > TRY(file_.status()).st_size)
      lseek(file_.get(), 0, SEEK_SET);  // truncated
    std::array<char, 64 << 10> buffer;
    while (true) {
      const off_t from = lseek(file_.get(), 0, SEEK_CUR);
      const ssize_t count = read(file_.get(), buffer.data(), buffer.size());
      if (count <= 0) return check(count, "read ", path_);
      if (!skip_trimmed(from, count))
        TRY(context(write_all(output_, {buffer.data(), static_cast<size_t>(count)}), path_));
    }
  }

  // Asked after each read, since a slow reader may be overtaken. Holes in other logs are the job's own zeros.
  bool skip_trimmed(off_t from, ssize_t count) const {
    if (access(text(path_, kTrimmedMark).c_str(), F_OK) < 0) return false;
    const off_t data = lseek(file_.get(), from, SEEK_DATA);
    if (data <= from) return lseek(file_.get(), from + count, SEEK_SET) < 0;
    (void)write_all(STDERR_FILENO, text("bobbin: ", data - from, " bytes of ", split_path(path_).name,
                                        " were dropped here (log.max.size, or a full disk)\n"));
    return true;
  }

  std::string path_;
  int output_;
  Fd file_;
};

// An ordinary user's descriptors do not pass through the helper. The daemon starts the worker with one socket
// in place of all three, and sends them on that.
Result<> take_readers_descriptors(const Fd& daemon) {
  struct stat output {};
  TRY(check(fstat(STDOUT_FILENO, &output), "fstat"));
  const struct stat report = TRY(daemon.status());
  if (output.st_dev != report.st_dev || output.st_ino != report.st_ino) return {};
  std::array<char, 1> byte{};
  const std::vector<Fd> given = TRY(receive_bytes(daemon, byte)).descriptors;
  const std::array places{STDOUT_FILENO, STDERR_FILENO, daemon.get()};
  if (given.size() != places.size()) return fail("the reader's descriptors did not come");
  for (size_t at = 0; at < places.size(); ++at) TRY(check(dup2(given[at].get(), places[at]), "dup2"));
  return {};
}

}  // namespace

Result<> perform(const ReadLogs& task, const Fd& daemon) {
  TRY(take_readers_descriptors(daemon));
  const std::string start = text(task.log_dir, "/", task.prefix);
  std::array logs{Log(start + "stdout", STDOUT_FILENO), Log(start + "stderr", STDERR_FILENO)};
  for (bool last = !task.follow;;) {
    for (Log& log : logs) TRY(log.catch_up());
    if (last) return {};
    pollfd watched{daemon.get(), POLLIN, 0};
    last = poll(&watched, 1, kFollowIntervalMs) > 0;
  }
}

Result<> perform(const TrimLogs& task, const Fd& /*daemon*/) {
  const Fd directory = TRY(open_path(task.log_dir, kDirectory));
  for (const DirectoryEntry& entry : TRY(read_directory(directory))) {
    const std::string& name = entry.name;
    if (!is_long_log(directory, name, task.max_bytes)) continue;
    const Fd log = TRY(open_beneath(directory, name, O_WRONLY | O_NONBLOCK));
    TRY(keep_end_of_log(log, text(task.log_dir, "/", name), task.max_bytes / 2));
  }
  return {};
}

}  // namespace bobbin::task
