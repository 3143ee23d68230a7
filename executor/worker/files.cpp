// The tasks on whole files and directories.
#include <unistd.h>

#include "executor/files/tree.h"
#include "executor/tasks/worker.h"

namespace bobbin::task {

Result<> perform(const Delete& task, const Fd& /*daemon*/) {
  Result<> first_failure;
  for (const auto& path : task.paths) {
    auto deleted = delete_tree(path, task.keep_top);
    if (first_failure) first_failure = std::move(deleted);
  }
  return first_failure;
}

// As Hadoop's executor does, it gives a file's own path, and a name with a line break as it is.
Result<> perform(const List& task, const Fd& /*daemon*/) {
  auto directory = open_path(task.path, kDirectory);
  if (failed_with(directory, ENOTDIR) && access(task.path.c_str(), F_OK) == 0)
    return write_all(STDOUT_FILENO, task.path + "\n");
  std::string lines;
  for (const DirectoryEntry& entry : TRY(read_directory(TRY(std::move(directory)))))
    lines += entry.name + "\n";
  return write_all(STDOUT_FILENO, lines);
}

Result<> perform(const Read& task, const Fd& /*daemon*/) {
  const Fd file = TRY(open_path(task.path, O_RDONLY | O_NONBLOCK));
  if (!S_ISREG(TRY(file.status()).st_mode)) return fail(task.path, " is not a regular file");
  return write_all(STDOUT_FILENO, TRY(context(read_all(file, Read::kMaxBytes), task.path)));
}

}  // namespace bobbin::task
