// bobbin-helper, the one program that is setuid root. It takes requests from the daemon on its standard
// input, one packet each, and ends when that socket closes.
#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "common/socket.h"
#include "common/wire.h"
#include "helper/entry.h"
#include "helper/perform.h"

namespace bobbin::helper {
namespace {

// A caller that does not read its replies loses them; it cannot make root wait.
void send_reply(const Fd& socket, uint64_t id, const Result<uint64_t>& result,
                const std::string& output = "") {
  const Reply reply{id, result ? std::nullopt : std::optional(result.error()), result.value_or(0), output};
  (void)send_bytes(socket, wire::encode(reply), {}, MSG_DONTWAIT);
}

template <class Operation>
void dispatch(const Context& helper, const Operation& operation, Call& call, Fd& channel) {
  auto finish = [&] { call.answer(perform(helper, operation, call).map([] { return uint64_t{0}; })); };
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

void handle(const Context& helper, Received packet, Fd& channel) {
  auto call = open_call(helper, std::move(packet.descriptors));
  if (!call) return send_reply(channel, 0, Failure(call.error()));
  if (packet.truncated) {
    return call->answer(fail(Cause::kInvalid, "the request is larger than ", kMaxRequestBytes, " bytes or ",
                             kMaxDescriptors, " descriptors"));
  }
  const auto request = context(wire::decode<Request>(packet.bytes), "helper request");
  if (!request) return call->answer(Failure(request.error()));
  call->id = request->id;
  std::visit([&](const auto& operation) { dispatch(helper, operation, *call, channel); }, request->operation);
}

// An empty packet reads just like the end of the stream.
bool has_hung_up(const Fd& channel) {
  pollfd watched{channel.get(), POLLRDHUP, 0};
  return poll(&watched, 1, 0) != 0;
}

Result<> serve(Fd& channel) {
  const Context helper = TRY(Context::establish());
  (void)signal(SIGCHLD, SIG_IGN);  // the kernel reaps; outcomes travel by reply socket and status file
  send_reply(channel, 0, 0);
  std::vector<char> buffer(kMaxRequestBytes);
  while (true) {
    Received packet = TRY(receive_bytes(channel, buffer));
    if (packet.bytes.empty() && has_hung_up(channel)) return {};
    handle(helper, std::move(packet), channel);
  }
}

}  // namespace

void Call::answer(const Result<uint64_t>& result) {
  if (reply) send_reply(reply, id, result, output);
  reply.close();
}

}  // namespace bobbin::helper

int main() {
  using namespace bobbin;
  auto channel = helper::reset_process();
  if (!channel) {
    // Standard error is the caller's choice of file, so it is not written as root.
    if (setuid(getuid()) == 0)
      (void)write_all(
          STDERR_FILENO,
          text("bobbin-helper: only bobbind starts this program: ", channel.error().message, "\n"));
    return 1;
  }
  const auto served = helper::serve(*channel);
  if (!served) helper::send_reply(*channel, 0, Failure(served.error()));
  return served ? 0 : 1;
}
