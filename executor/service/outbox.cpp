#include "executor/service/outbox.h"

namespace bobbin::service {
namespace {

// JSON spends at most six bytes on one, so that an answer stays within the daemon's limit.
constexpr size_t kMaxMessageBytes = 400;
constexpr size_t kReportsPerAnswer = api::kMaxReportsBytes / (6 * kMaxMessageBytes + 100);

}  // namespace

void Outbox::add(api::Report report) {
  if (report.message) report.message->resize(std::min(report.message->size(), kMaxMessageBytes));
  reports_.push_back(std::move(report));
  if (!std::exchange(posted_, true)) loop_.post([this] { answer(); });
}

Result<> Outbox::take(const Call& call, const api::TakeReports& asked) {
  if (asked.version != api::kServiceProtocol)
    return fail(Cause::kInvalid, "this service speaks version ", api::kServiceProtocol, ", not ",
                asked.version);
  if (asked.after < dropped_ || asked.after > dropped_ + reports_.size() || asked.stored > asked.after)
    return fail(Cause::kInvalid, "there is no report ", asked.after);
  for (; dropped_ < asked.stored; ++dropped_) reports_.pop_front();
  calls_.emplace_back(call, asked.after);
  answer();
  return {};
}

void Outbox::answer() {
  posted_ = false;
  for (const auto& [call, after] : calls_) {
    if (after < dropped_ || after == dropped_ + reports_.size()) continue;
    const auto first = reports_.begin() + static_cast<ptrdiff_t>(after - dropped_);
    const auto count = std::min<ptrdiff_t>(reports_.end() - first, kReportsPerAnswer);
    call.reply(json::from(api::Reports{{first, first + count}}));
  }
  std::erase_if(calls_, [](const auto& each) { return !each.first.is_open(); });
}

}  // namespace bobbin::service
