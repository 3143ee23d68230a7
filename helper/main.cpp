// bobbin-helper, the one program that is setuid root. It takes requests from the daemon on its standard
// input, one packet each, and ends when that socket closes.
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/paths.h"
#include "common/process.h"
#include "common/socket.h"
#include "common/wire.h"
#include "helper/audit_subject.h"
#include "helper/confinement.h"
#include "helper/entry.h"
#include "helper/perform.h"
#include "helper/privilege.h"

namespace bobbin::helper {
namespace {

// A caller that does not read its replies loses them; it cannot make root wait.
bool send_reply(const Fd& socket, uint64_t id, const Result<uint64_t>& result,
                const std::string& output = "") {
  const Reply reply{id, result ? std::nullopt : std::optional(result.error()), result.value_or(0), output};
  return send_bytes(socket, wire::encode(reply), {}, MSG_DONTWAIT).has_value();
}

// This process and its forks share the lock, until the last has ended or has executed a program.
Result<> take_root_slot(const Fd& slots) {
  const int own = open(text("/proc/self/fd/", slots.get()).c_str(), O_RDWR | O_CLOEXEC);
  TRY(check(own, "count the helper's children"));
  for (off_t tried = 0; tried < kMaxRootChildren; ++tried) {
    const struct flock slot {
      .l_type = F_WRLCK, .l_start = (getpid() + tried) % kMaxRootChildren, .l_len = 1
    };
    if (fcntl(own, F_OFD_SETLK, &slot) == 0) return {};
  }
  return fail_with_errno(EAGAIN, "the helper works on ", kMaxRootChildren, " requests at once");
}

template <class Operation>
Result<> work_on(Context& helper, const Operation& operation, Call& call) {
  audit::attempt();
  if constexpr (!kRunsInline<Operation>) {
    TRY(take_root_slot(helper.root_slots));
    TRY(helper.holdings.narrow_to(rights_of(operation)));
  }
  TRY(admit(helper, operation));
  return perform(helper, operation, call);
}

template <class Operation>
void dispatch(Context& helper, const Operation& operation, Call& call, Fd& channel) {
  audit::Subject subject = audit::subject_of(operation, helper.records);
  subject.operation = rights_of(operation).operation;
  audit::begin(std::move(subject));
  auto finish = [&] { call.answer(work_on(helper, operation, call).map([] { return uint64_t{0}; })); };
  if constexpr (kRunsInline<Operation>) return finish();
  const pid_t child = fork();
  if (child < 0) call.answer(fail_with_errno(errno, "fork"));
  if (child != 0) return;
  channel.close();
  (void)signal(SIGCHLD, SIG_DFL);
  finish();
  _exit(0);
}

Result<Call> open_call(const Context& helper, std::vector<Fd> descriptors) {
  if (descriptors.empty()) return fail(Cause::kInvalid, "the request has no reply socket");
  Fd reply = std::move(descriptors.front());
  descriptors.erase(descriptors.begin());
  TRY(context(check_socket_leads_to(reply, helper.service.account.uid), "the request's reply socket"));
  return Call{0, std::move(reply), std::move(descriptors)};
}

Result<Request> decode(const Received& packet) {
  if (!packet.truncated) return context(wire::decode<Request>(packet.bytes), "helper request");
  return fail(Cause::kInvalid, "the request is larger than ", kMaxRequestBytes, " bytes or ", kMaxDescriptors,
              " descriptors, or SELinux denies the helper one of them");
}

void refuse(const Fd& socket, const Error& error) {
  audit::begin({"Request"});
  audit::conclude(Failure(error));
  send_reply(socket, 0, Failure(error));
}

void handle(Context& helper, Received packet, Fd& channel) {
  auto call = open_call(helper, std::move(packet.descriptors));
  if (!call) return refuse(channel, call.error());
  const auto request = decode(packet);
  if (!request) return refuse(call->reply, request.error());
  call->id = request->id;
  std::visit([&](const auto& operation) { dispatch(helper, operation, *call, channel); }, request->operation);
}

// Waits for a request, and leaves it unread.
Feature feature_of_next(const Fd& channel, std::span<char> buffer) {
  const ssize_t size = recv(channel.get(), buffer.data(), buffer.size(), MSG_PEEK);
  const auto request =
      wire::decode<Request>({buffer.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))});
  if (!request) return Feature::kCore;
  return std::visit([](const auto& operation) { return rights_of(operation).feature; }, request->operation);
}

// Only a new helper can have capabilities that this one gave up. It is started just as the daemon would start
// it, and finds the requests still waiting.
Result<> start_again(const Context& helper, const Fd& channel) {
  const std::vector<std::string> arguments = {"bobbin-helper"};
  TRY(check(dup2(channel.get(), STDIN_FILENO), "dup2"));
  TRY(helper.holdings.narrow_to({"Start", Feature::kCore, kBecome}));
  TRY(helper.callers_own.apply());
  TRY(become(helper.service.account));
  return check(execv(paths::internal_program(arguments[0]).c_str(), c_strings(arguments).data()),
               "start the helper again");
}

// An empty packet reads just like the end of the stream.
bool has_hung_up(const Fd& channel) {
  pollfd watched{channel.get(), POLLRDHUP, 0};
  return poll(&watched, 1, 0) != 0;
}

Result<> serve(Context& helper, Fd& channel) {
  (void)signal(SIGCHLD, SIG_IGN);  // the kernel reaps; outcomes travel by reply socket and status file
  while (waitpid(-1, nullptr, WNOHANG) > 0) continue;  // those that ended during start_again()
  const std::string configuration = std::exchange(helper.configuration, {});
  send_reply(channel, 0, 0, configuration.size() <= kMaxOutputBytes ? configuration : "");
  std::vector<char> buffer(kMaxRequestBytes);
  while (true) {
    if (helper.holdings.fall_short_of(feature_of_next(channel, buffer))) return start_again(helper, channel);
    Received packet = TRY(receive_bytes(channel, buffer));
    if (packet.bytes.empty() && has_hung_up(channel)) return {};
    handle(helper, std::move(packet), channel);
  }
}

Result<> start(Fd& channel) {
  const uid_t caller = getuid();
  auto helper = Context::establish();
  TRY(audit::start(caller, helper ? Result<>() : Failure(helper.error())));
  return serve(*helper, channel);
}

}  // namespace

bool Call::answer(const Result<uint64_t>& result) {
  if (!reply) return false;
  audit::conclude(result.map([](uint64_t /*value*/) {}));
  return send_reply(std::exchange(reply, {}), id, result, output);
}

}  // namespace bobbin::helper

int main() {
  using namespace bobbin;
  auto channel = helper::reset_process();
  if (!channel) {
    (void)helper::audit::start(getuid(), Failure(channel.error()));
    // Standard error is the caller's choice of file, so it is not written as root.
    if (setuid(getuid()) == 0)
      (void)write_all(
          STDERR_FILENO,
          text("bobbin-helper: only bobbind starts this program: ", channel.error().message, "\n"));
    return 1;
  }
  const auto served = helper::start(*channel);
  if (!served) helper::send_reply(*channel, 0, Failure(served.error()));
  return served ? 0 : 1;
}
