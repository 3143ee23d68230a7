// The tasks on whole directories.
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

}  // namespace bobbin::task
