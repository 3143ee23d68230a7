#include "executor/daemon/monitoring/log_trimmer.h"

#include "common/clock.h"
#include "executor/daemon/runtime/workers.h"
#include "executor/files/long_logs.h"

namespace bobbin::daemon {
namespace {

constexpr Duration kInterval = std::chrono::seconds(2);
constexpr Duration kForAService = std::chrono::seconds(8);
constexpr Duration kAfterFailure = std::chrono::minutes(5);
constexpr int64_t kEndLagMs = 10'000;  // between a job's end and the daemon's hearing of it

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

void LogTrimmer::look() {
  const int64_t since_ms = std::exchange(looked_ms_, now_ms()) - kEndLagMs;
  for (const auto& [id, container] : core_.registry.all()) {
    const Record& record = container->record;
    if (container->spec.attach || record.removing || record.moves->transit || trimming_.contains(container) ||
        (container->is_complete() && record.exit.time_ms < since_ms))
      continue;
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
               run_after(core_.loop, trimmed ? rest : kAfterFailure,
                         [this, container] { trimming_.erase(container); });
             });
}

}  // namespace bobbin::daemon
