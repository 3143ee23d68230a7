#include "executor/output/progress_bar.h"

#include <unistd.h>

#include "common/environment.h"
#include "common/process.h"
#include "executor/json/units.h"

namespace bobbin {
namespace {

constexpr size_t kWidth = 24;
constexpr std::string_view kClearLine = "\r\033[K";

}  // namespace

bool ProgressBar::is_wanted() { return isatty(STDERR_FILENO) != 0 && environment_variable("TERM") != "dumb"; }

void ProgressBar::show(const std::vector<api::Localization>& resources) {
  uint64_t bytes = 0;
  uint64_t total = 0;
  size_t pending = 0;
  bool total_known = true;
  for (const auto& each : resources) {
    if (each.state == api::LocalizationState::kFailed) continue;
    bytes += each.bytes;
    total += std::max(each.bytes, each.total_bytes);
    if (each.state == api::LocalizationState::kCompleted) continue;
    ++pending;
    total_known = total_known && each.total_bytes != 0;
  }
  if (pending == 0 || !is_wanted()) return clear();
  const size_t filled =
      total_known ? bytes * kWidth / total : (resources.size() - pending) * kWidth / resources.size();
  show(text("[", std::string(filled, '#'), std::string(kWidth - filled, '.'), "] ", format_size(bytes),
            total_known ? " of " + format_size(total) : "", ", ", pending, " pending"));
}

void ProgressBar::show(std::string_view line) {
  drawn_ = true;
  (void)write_all(STDERR_FILENO, text(kClearLine, printable(line.substr(0, 79))));
}

void ProgressBar::clear() {
  if (std::exchange(drawn_, false)) (void)write_all(STDERR_FILENO, kClearLine);
}

}  // namespace bobbin
