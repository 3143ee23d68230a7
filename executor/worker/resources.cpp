// The tasks on localized resources and their links.
#include <unistd.h>

#include <cstdio>

#include "executor/files/links.h"
#include "executor/files/tree.h"
#include "executor/tasks/worker.h"

namespace bobbin::task {
namespace {

constexpr mode_t kServiceSpecMode = 0750;

Result<> remove_link(const Fd& directory, const std::string& link) {
  const auto [above, name] = split_path(link);
  const auto parent = open_beneath(directory, above, O_PATH | O_DIRECTORY);
  struct stat status {};
  if (!parent || fstatat(parent->get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return {};
  return S_ISLNK(status.st_mode) ? check(unlinkat(parent->get(), name.c_str(), 0), "remove ", link)
                                 : Result<>();
}

// An application's own resources are in filecache/NUMBER/NAME.
std::vector<Fd> sysfs_directories(const std::string& cache) {
  std::vector<Fd> found;
  const auto resources = open_path(cache + "/filecache", kDirectory | O_NOFOLLOW);
  for (const auto& entry : resources.and_then(read_directory).value_or(std::vector<DirectoryEntry>())) {
    auto sysfs = open_beneath(*resources, entry.name + "/sysfs.tar/sysfs", kDirectory);
    if (sysfs) found.push_back(std::move(*sysfs));
  }
  return found;
}

// A service that reads the file meanwhile sees the old one or the new one.
Result<> replace_service_spec(const Fd& sysfs, std::string_view content) {
  const std::string draft = text(".app.json.", getpid());
  const Fd file = TRY(open_beneath(sysfs, draft, O_WRONLY | O_CREAT | O_TRUNC, kServiceSpecMode));
  auto replaced = write_all(file.get(), content).and_then([&] {
    return check(renameat(sysfs.get(), draft.c_str(), sysfs.get(), "app.json"), "rename");
  });
  if (!replaced) unlinkat(sysfs.get(), draft.c_str(), 0);
  return replaced;
}

}  // namespace

Result<> perform(const RemoveLinks& task, const Fd& /*daemon*/) {
  const Fd directory = TRY(open_path(task.directory, O_PATH | O_DIRECTORY));
  for (const auto& link : task.links) TRY(remove_link(directory, link));
  return {};
}

Result<std::vector<Outcome>> perform(const AddLinks& task, const Fd& /*daemon*/) {
  const Fd work_dir = TRY(open_path(".", kDirectory));
  std::vector<Outcome> outcomes;
  for (const Link& link : task.links) {
    const auto made = add_link(work_dir, link);
    outcomes.push_back({made.value_or(false)});
    if (!made) outcomes.back().error = Error{made.error().message.substr(0, kMaxMessageBytes)};
  }
  return outcomes;
}

// A swap that is being undone may meet the very fault that stopped it, and must still undo the rest.
Result<> perform(const SwapLinks& task, const Fd& /*daemon*/) {
  const Fd work_dir = TRY(open_path(task.work_dir, kDirectory | O_NOFOLLOW));
  Result<> first_failure;
  for (const Link& link : task.links) {
    auto swapped = swap_link(work_dir, link);
    if (first_failure) first_failure = std::move(swapped);
  }
  return first_failure;
}

Result<> perform(const SyncSysfs& task, const Fd& /*daemon*/) {
  bool found = false;
  for (const auto& cache : task.caches) {
    for (const Fd& sysfs : sysfs_directories(cache)) {
      TRY(context(replace_service_spec(sysfs, task.content), "write app.json under ", cache));
      found = true;
    }
  }
  return found ? Result<>() : fail("no sysfs.tar/sysfs is localized under ", join(task.caches, " or "));
}

}  // namespace bobbin::task
