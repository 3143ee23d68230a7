#include "executor/daemon/life/written_files.h"

#include <filesystem>
#include <set>

#include "executor/daemon/life/removal.h"

namespace bobbin::daemon {

namespace {

namespace fs = std::filesystem;

// Programs leave empty files and directories there, which are no one's results. What cannot be read may be.
bool has_file_with_content(const std::string& directory) {
  constexpr int kMostNames = 1000;
  std::error_code error;
  int names = 0;
  for (fs::recursive_directory_iterator each(directory, error), end; !error && each != end;
       each.increment(error)) {
    const std::string name = each->path().filename();
    struct stat status {};
    if (name.starts_with("krb5cc_") || name.starts_with("hsperfdata_")) {
      each.disable_recursion_pending();
    } else if (lstat(each->path().c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
      return true;
    }
    if (++names > kMostNames) return true;
  }
  return error && error != std::errc::no_such_file_or_directory;
}

// It stops at the first such name, so a job cannot make it long.
bool has_written_files(const Container& container) {
  const fs::path top = container.record.work_dir;
  std::set<fs::path> links;
  std::set<fs::path> directories;
  for (const Resource& each : container.record.resources->list) {
    links.insert(top / each.name);
    for (fs::path above = fs::path(each.name).parent_path(); !above.empty(); above = above.parent_path())
      directories.insert(top / above);
  }
  std::error_code error;
  for (fs::recursive_directory_iterator each(top, error), end; !error && each != end; each.increment(error)) {
    if (each->path() == top / "private_slash_tmp" && container.is_movable()) {
      if (has_file_with_content(each->path())) return true;
      each.disable_recursion_pending();
    } else if (!(each->is_symlink(error) ? links : directories).contains(each->path())) {
      return true;
    }
  }
  return error && error != std::errc::no_such_file_or_directory;
}

}  // namespace

std::vector<std::string> directories_with_results(const Container& container) {
  std::vector<std::string> found;
  if (has_written_files(container)) found.push_back(container.record.work_dir);
  if (const auto tmp = tmp_with_results(container)) found.push_back(*tmp);
  return found;
}

std::optional<std::string> tmp_with_results(const Container& container) {
  const std::string tmp = text(tmp_directory(), "/", container.id);
  return has_file_with_content(tmp) ? std::optional(tmp) : std::nullopt;
}

}  // namespace bobbin::daemon
