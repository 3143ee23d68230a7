#include "executor/daemon/life/written_files.h"

#include <filesystem>
#include <set>

namespace bobbin::daemon {

// It stops at the first such name, so a job cannot make it long.
bool has_written_files(const Container& container) {
  namespace fs = std::filesystem;
  const fs::path top = container.progress.work_dir;
  std::set<fs::path> links;
  std::set<fs::path> directories;
  for (const Resource& each : container.progress.resources) {
    links.insert(top / each.name);
    for (fs::path above = fs::path(each.name).parent_path(); !above.empty(); above = above.parent_path())
      directories.insert(top / above);
  }
  std::error_code error;
  for (fs::recursive_directory_iterator each(top, error), end; !error && each != end; each.increment(error)) {
    if (each->path() == top / "private_slash_tmp" && container.is_movable()) {
      each.disable_recursion_pending();
    } else if (!(each->is_symlink(error) ? links : directories).contains(each->path())) {
      return true;
    }
  }
  return error && error != std::errc::no_such_file_or_directory;
}

}  // namespace bobbin::daemon
