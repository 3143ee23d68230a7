#include "executor/localizer/pulse.h"

#include <poll.h>

#include "executor/tasks/report.h"

namespace bobbin::localizer {
namespace {

constexpr std::chrono::milliseconds kInterval{100};

}  // namespace

Result<> Pulse::beat() {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_ < kInterval) return {};
  last_ = now;
  (void)send_bytes(daemon_, wire::encode(task::Report{std::nullopt, transfer}), {}, MSG_DONTWAIT);
  return listen(0);
}

Result<> Pulse::sleep(std::chrono::milliseconds duration) {
  for (; duration.count() > 0; duration -= kInterval) {
    TRY(listen(static_cast<int>(std::min(duration, kInterval).count())));
    TRY(beat());
  }
  return {};
}

Result<> Pulse::listen(int timeout_ms) const {
  pollfd watched{daemon_.get(), POLLIN, 0};
  if (poll(&watched, 1, timeout_ms) > 0) return fail(Cause::kState, "the download is no longer wanted");
  return {};
}

}  // namespace bobbin::localizer
