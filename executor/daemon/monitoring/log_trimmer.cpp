#include "executor/daemon/monitoring/log_trimmer.h"

#include "executor/daemon/runtime/workers.h"
#include "executor/files/long_logs.h"

namespace bobbin::daemon {
namespace {

constexpr Duration kInterval = std::chrono::seconds(2);
constexpr Duration kForAService = std::chrono::seconds(8);
constexpr Duration kAfterFailure = std::chrono::minutes(5);

// The job can fill the directory, so only a worker lists it, as it must for a service's children.
bool has_long_log(const std::string& log_dir, uint64_t max_bytes) {
  const auto directory = open_path(log_dir, O_PATH | O_DIRECTORY);
  return directory && (task::is_long_log(*directory, "stdout", max_bytes) ||
                       task::is_long_log(*directory, "stderr", max_bytes));
}

}  // namespace

void LogTrimmer::start() {
  if (core_.settings.max_log_bytes != 0) next_ = Timer(core_.loop, {}, [this] { look(); });
}

void LogTrimmer::follow(const ContainerPtr& container) {
  if (core_.settings.max_log_bytes != 0 && !container->spec.attach) writers_.insert(container);
}

void LogTrimmer::look() {
  for (const ContainerPtr& container : std::exchange(writers_, {})) {
    const Record& record = container->record;
    if (record.removing || container->erased) continue;
    const bool must_wait = record.moves->transit || trimming_.contains(container);
    const bool is_still = record.is_waiting() || record.is_stopped() || record.state == State::kPaused;
    if (must_wait || !is_still) writers_.insert(container);
    if (must_wait) continue;
    if (container->is_service() ? record.starts > 0
                                : has_long_log(record.log_dir, core_.settings.max_log_bytes))
      trim(container);
  }
  next_ = Timer(core_.loop, kInterval, [this] { look(); });
}

void LogTrimmer::trim(const ContainerPtr& container) {
  trimming_.insert(container);
  run_worker(core_, container->spec.user,
             {task::TrimLogs{container->record.log_dir, core_.settings.max_log_bytes}},
             [this, container](const Result<>& trimmed) {
               const Duration rest = container->is_service() ? kForAService : Duration();
               if (!trimmed) log_about(container->id, "log.max.size: " + trimmed.error().message);
               if (!trimmed && !container->is_complete()) follow(container);
               run_after(core_.loop, trimmed ? rest : kAfterFailure,
                         [this, container] { trimming_.erase(container); });
             });
}

}  // namespace bobbin::daemon
