// Commands 3, 5 and 6: delete, list and sync sysfs.
#include "executor/frontend/user_files.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/paths.h"
#include "executor/client/client.h"
#include "executor/client/configuration.h"
#include "executor/frontend/layout.h"
#include "executor/tasks/report.h"

namespace bobbin::frontend {
namespace {

constexpr int kMaxWorkerTries = 20;
constexpr size_t kMaxListingBytes = 1 << 30;
constexpr size_t kMaxServiceSpecBytes = 4 << 20;
constexpr std::string_view kSysfsFeature = "feature.yarn.sysfs.enabled";

// The worker writes to memory, so that it never holds the NodeManager's pipes, nor leaves half a listing
// there.
Result<std::string> try_worker(std::string_view method, const json::Value& parameters) {
  const Fd output = TRY(make_memory_file());
  FdPair report = TRY(make_packet_pair());
  client::Client daemon;
  TRY(daemon.call<api::Nothing>(api::nodemanager_method(method), parameters,
                                {{output.get(), output.get(), report.second.get()}}));
  report.second.close();
  const auto done = task::receive_report(report.first);
  // Each call that was sent may have started a worker on these descriptors.
  if (daemon.repeated()) return fail(Cause::kInterrupted, "the daemon keeps restarting");
  TRY(done);
  TRY(check(lseek(output.get(), 0, SEEK_SET), "lseek"));
  return read_all(output, kMaxListingBytes);
}

Result<> delete_as(const std::string& user, const Words& paths, bool keep_top) {
  if (paths.empty()) return {};
  auto deleted = work_as(user, "Delete", task::Delete{paths, keep_top});
  // A FUSE mount in a locked directory can be reached, and so unmounted, only now.
  if (failed_with(deleted, EXDEV)) deleted = work_as(user, "Delete", task::Delete{paths, keep_top});
  return deleted.map([](auto&&) {});
}

// What this account may not remove is a file, or lies in a directory of the user's own.
Result<> delete_bases(const Delete& form) {
  auto emptied = delete_as(form.run_as, form.paths, true);
  if (!emptied && emptied.error().cause == Cause::kUser) return emptied;
  Words left = form.paths;
  std::erase_if(left, [](const auto& path) { return rmdir(path.c_str()) == 0 || errno == ENOENT; });
  return delete_as(form.run_as, left, false);
}

// The NodeManager writes it to one of its disks.
Result<std::string> read_service_spec(const Application& application) {
  const std::string name = text("nmPrivate/", application.id, "/sysfs/app.json");
  for (const auto& root : application.local_dirs) {
    const auto file = open_path(text(root, "/", name), O_RDONLY | O_NONBLOCK);
    if (file) return context(read_all(*file, kMaxServiceSpecBytes), root, "/", name);
  }
  return fail("no local directory has a readable ", name);
}

}  // namespace

Result<std::string> call_worker(std::string_view method, const json::Value& parameters) {
  for (int tries = 1;; ++tries) {
    auto output = try_worker(method, parameters);
    if (output || output.error().cause != Cause::kInterrupted || tries == kMaxWorkerTries) return output;
  }
}

Result<int> perform(const Delete& form) {
  TRY(or_exit(kFailed, form.bases ? delete_bases(form) : delete_as(form.run_as, form.paths, false)));
  return kSuccess;
}

// The NodeManager skips lines that start as the first does, and would take no output for one empty name.
Result<int> perform(const List& form) {
  const std::string names = TRY(or_exit(kFailed, work_as(form.run_as, "List", task::List{form.path})));
  TRY(or_exit(kFailed, write_all(STDOUT_FILENO, text("main : listing ", printable(form.path), "\n", names))));
  return kSuccess;
}

Result<int> perform(const SyncSysfs& form) {
  if (!TRY(or_exit(kBadConfiguration, client::read_config())).enabled(kTopSection, kSysfsFeature))
    return refuse(kFeatureDisabled, "feature disabled: set ", kSysfsFeature, "=1 in ", paths::config_file());
  const Application& application = form.application;
  task::SyncSysfs work;
  work.content = TRY(or_exit(kUnreadableFile, read_service_spec(application)));
  for (const auto& root : application.local_dirs) work.caches.push_back(application_cache(application, root));
  TRY(or_exit(kFailed, work_as(application.run_as, "SyncSysfs", work)));
  return kSuccess;
}

}  // namespace bobbin::frontend
