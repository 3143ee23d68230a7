#include "executor/daemon/services/link.h"

#include "common/socket.h"
#include "executor/api/varlink.h"
#include "executor/server/user_sockets.h"

namespace bobbin::daemon {
namespace {

constexpr size_t kMaxUnreadBytes = 32 << 20;
constexpr Duration kLeastInterval = std::chrono::milliseconds(1);

Failure hung_up() { return Failure(Error{"it closed its socket", EPIPE}); }

}  // namespace

ServiceLink::ServiceLink(Loop& loop, uid_t user, Fd reports, Fd orders, Observer observer)
    : loop_(loop),
      user_(user),
      reports_(loop, std::move(reports)),
      orders_(loop, std::move(orders)),
      observer_(std::move(observer)) {
  user_sockets::prepare(reports_.fd());
}

void ServiceLink::take_reports(const api::TakeReports& asked) {
  if (!reports_) return;
  const auto spent = std::chrono::duration_cast<Duration>(Clock::now() - heard_at_);
  next_ = Timer(loop_, std::max(kLeastInterval, spent), [this, asked] {
    const std::string call =
        varlink::frame(varlink::Request{api::service_method("TakeReports"), json::from(asked)});
    const auto sent = send_bytes(reports_.fd(), call, {}, MSG_DONTWAIT);
    if (failed_with(sent, EAGAIN)) return give_up({"it answers calls that it has not read"});
    sent == call.size() ? receive() : give_up(hung_up().value());
  });
}

// Says whether there was anything to read.
Result<bool> ServiceLink::read_some() {
  static std::array<char, 64 << 10> buffer;
  auto received = user_sockets::receive(reports_.fd(), buffer);
  if (failed_with(received, EAGAIN)) return false;
  if (!received || received->bytes.empty()) return hung_up();
  if (received->truncated || !received->descriptors.empty()) {
    user_sockets::close_aside(user_, std::move(received->descriptors));
    return fail("it sent a descriptor");
  }
  const size_t size = received->bytes.size();
  input_.append(buffer.data(), size);
  if (input_.size() > api::kMaxReportsBytes)
    return fail("its answer is larger than the limit of ", api::kMaxReportsBytes, " bytes");
  if (const size_t end = input_.find('\0', input_.size() - size); end != std::string::npos) {
    if (end + 1 != input_.size()) return fail("it sent more than one answer to a call");
    TRY(deliver());
  }
  return true;
}

void ServiceLink::receive() {
  const auto read = read_some();
  if (!read) return give_up(read.error());
  if (!*read || !input_.empty()) reports_.once(Watch::For::kRead, [this] { receive(); });
}

void ServiceLink::drain() {
  while (reports_ && read_some().value_or(false) && !input_.empty()) continue;
}

Result<> ServiceLink::deliver() {
  heard_at_ = Clock::now();
  std::string answer = std::exchange(input_, {});
  answer.pop_back();
  const auto response = TRY(context(json::parse_as<varlink::Response>(answer), "its answer is malformed"));
  if (response.error) return fail("it answered TakeReports with the error ", quote(*response.error));
  const auto reports =
      TRY(context(json::to<api::Reports>(response.parameters), "its answer is malformed")).reports;
  if (reports.empty()) return fail("its answer has no report");
  observer_.heard(reports);
  return {};
}

void ServiceLink::order(std::string_view method, json::Value parameters) {
  if (!orders_) return;
  const bool waiting = !output_.empty();
  output_ +=
      varlink::frame(varlink::Request{api::service_method(method), std::move(parameters), false, true});
  if (!waiting) return flush();
  if (output_.size() > kMaxUnreadBytes)
    give_up({text("it has left ", kMaxUnreadBytes, " bytes of calls unread")});
}

void ServiceLink::flush() {
  while (written_ < output_.size()) {
    const auto sent = send_bytes(orders_.fd(), std::string_view(output_).substr(written_), {}, MSG_DONTWAIT);
    if (failed_with(sent, EAGAIN)) return orders_.once(Watch::For::kWrite, [this] { flush(); });
    if (!sent) return give_up(hung_up().value());
    written_ += *sent;
  }
  output_ = std::string();
  written_ = 0;
}

void ServiceLink::hang_up() {
  user_sockets::hang_up(user_, reports_);
  user_sockets::hang_up(user_, orders_);
}

void ServiceLink::give_up(const Error& error) {
  hang_up();
  input_ = output_ = std::string();
  next_ = Timer(loop_, Duration::zero(), [this, error] { observer_.broke(error); });
}

}  // namespace bobbin::daemon
