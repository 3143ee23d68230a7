#include "executor/worker/confinement.h"

#include <sys/syscall.h>

#include "common/fd.h"
#include "executor/confine/calls.h"
#include "executor/confine/writes.h"

namespace bobbin::task {
namespace {

using confine::Writes;

constexpr const char* kAttributes = "/proc/thread-self/attr";

constexpr auto kSignalling =
    std::to_array<confine::Permit>({SYS_pidfd_open, SYS_pidfd_send_signal, SYS_kill, SYS_getsid});

Result<> read_only() {
  TRY(confine::write_only({}));
  return confine::allow_only({confine::kOpening});
}

Result<> changing(const Writes& allowed) {
  TRY(confine::write_only(allowed));
  return confine::allow_only({confine::kOpening, confine::kChangingFiles, confine::kChangingModes});
}

Result<> limit(const List& /*task*/) { return read_only(); }
Result<> limit(const Read& /*task*/) { return read_only(); }
Result<> limit(const ReadLogs& /*task*/) { return read_only(); }
Result<> limit(const Look& /*task*/) { return read_only(); }
Result<> limit(const Pack& /*task*/) { return read_only(); }
Result<> limit(const Delete& /*task*/) {
  return changing({.remove_directories = true, .remove_files = true});
}
Result<> limit(const TrimLogs& task) { return changing({{task.log_dir}}); }
Result<> limit(const RemoveLinks& task) { return changing({{task.directory}}); }
Result<> limit(const SyncSysfs& task) { return changing({task.caches}); }
Result<> limit(const AddLinks& /*task*/) { return changing({{"."}}); }
Result<> limit(const SwapLinks& task) { return changing({{task.work_dir}}); }

Result<> limit(const Unpack& task) {
  Writes allowed{.beneath = task.roots, .hard_links = true, .make_directories = !task.directories.empty()};
  allowed.beneath.push_back(task.log_dir);
  // It labels the directories that it makes. A rule on /proc lasts only while the directory is held.
  static const auto attributes = open_path(kAttributes, O_PATH);
  if (attributes && !task.directories.empty()) allowed.beneath.emplace_back(kAttributes);
  return changing(allowed);
}

// Landlock would hide the environment by which a container's processes are known.
Result<> limit(const SignalSession& /*task*/) {
  return confine::allow_only({confine::kOpening, kSignalling});
}

}  // namespace

Result<> confine_for(const Task& task) {
  return std::visit([](const auto& work) { return limit(work); }, task.work);
}

}  // namespace bobbin::task
