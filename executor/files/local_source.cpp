#include "executor/files/local_source.h"

#include <unistd.h>

#include <filesystem>

#include "executor/tasks/worker.h"

namespace bobbin {

Result<Fd> open_source(const std::string& path) {
  Fd file = TRY(open_path(path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
  const mode_t kind = TRY(file.status()).st_mode;
  if (S_ISDIR(kind)) return fail("it is a directory: pack it with tar or zip, and add #archive");
  if (!S_ISREG(kind)) return fail("it is not a regular file");
  return file;
}

std::string version_of(const struct stat& status) {
  return text(status.st_dev, " ", status.st_ino, " ", status.st_size, " ", status.st_mtim.tv_sec, ".",
              status.st_mtim.tv_nsec, " ", status.st_ctim.tv_sec, ".", status.st_ctim.tv_nsec);
}

// A user's jobs can write in that user's entries, but cannot set a file's change time back.
bool task::Cached::is_intact() const {
  const auto was_changed = [this](const char* file) {
    struct stat status {};
    return lstat(file, &status) < 0 ||
           status.st_ctim.tv_sec * 1000 + status.st_ctim.tv_nsec / 1'000'000 > made_ms;
  };
  if (path.empty() || access(path.c_str(), R_OK) < 0) return false;
  if (made_ms == 0) return true;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator each(path, error), end; each != end;
       each.increment(error)) {
    if (was_changed(each->path().c_str())) return false;
  }
  return !was_changed(path.c_str());
}

Result<std::vector<task::Outcome>> task::perform(const Look& task, const Fd& /*daemon*/) {
  const auto is_current = [](const Look::At& each) -> Result<bool> {
    return (each.path.empty() ||
            version_of(TRY(TRY(open_source(each.path)).status())) == each.cached.version) &&
           each.cached.is_intact();
  };
  std::vector<Outcome> outcomes;
  for (const Look::At& each : task.sources) {
    const auto current = is_current(each);
    outcomes.push_back({current.value_or(false)});
    if (!current)
      outcomes.back().error = Error{current.error().message.substr(0, kMaxMessageBytes),
                                    current.error().number, current.error().cause};
  }
  return outcomes;
}

}  // namespace bobbin
