// The tasks on whole files and directories.
#include <unistd.h>

#include "executor/worker/task.h"
#include "executor/worker/tree.h"

namespace bobbin::task {

Result<> perform(const Delete& task, const Fd& /*daemon*/) {
  Result<> first_failure;
  for (const auto& path : task.paths) {
    auto deleted = delete_tree(path, task.keep_top);
    if (first_failure) first_failure = std::move(deleted);
  }
  return first_failure;
}

Result<> perform(const List& task, const Fd& /*daemon*/) {
  std::string lines;
  for (const DirectoryEntry& entry : TRY(read_directory(TRY(open_path(task.path, kDirectory))))) {
    if (contains(entry.name, '\n'))
      return fail("list ", task.path, ": the name ", quote(entry.name), " holds a line break");
    lines += entry.name + "\n";
  }
  return write_all(STDOUT_FILENO, lines);
}

Result<> perform(const Read& task, const Fd& /*daemon*/) {
  const Fd file = TRY(open_path(task.path, O_RDONLY | O_NONBLOCK));
  if (!S_ISREG(TRY(file.status()).st_mode)) return fail(task.path, " is not a regular file");
  return write_all(STDOUT_FILENO, TRY(context(read_all(file, Read::kMaxBytes), task.path)));
}

}  // namespace bobbin::task
