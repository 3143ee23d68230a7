#include "tests/faults/own_helper.h"

#include <unistd.h>

#include "common/packets.h"
#include "common/wire.h"

namespace bobbin::test {
namespace {

// The helper asks the kernel who made each socket that it is given.
FdPair service_accounts_sockets() {
  must(seteuid(uid_of(kServiceUser)), "seteuid");
  auto pair = make_packet_pair();
  must(seteuid(0), "seteuid");
  EXPECT(pair.has_value());
  return std::move(*pair);
}

std::optional<Reply> next_reply(const Fd& socket) {
  EXPECT(wait_readable(socket.get()));
  std::string buffer(kMaxReplyBytes, '\0');
  const auto packet = receive_packet(socket, buffer);
  if (!packet || packet->empty()) return std::nullopt;
  const auto reply = wire::decode<Reply>(*packet);
  EXPECT(reply.has_value());
  return *reply;
}

}  // namespace

std::optional<Reply> ask_own_helper(Trial& trial, const Operation& operation, std::vector<int> descriptors) {
  const FdPair channel = service_accounts_sockets();
  const Process helper(
      {{kHelper}, kServiceUser, [&] { must(dup2(channel.second.get(), STDIN_FILENO), "dup2"); }});
  const auto greeting = next_reply(channel.first);
  EXPECT(greeting && !greeting->error);
  trial.arm(helper.pid());
  FdPair reply = service_accounts_sockets();
  descriptors.insert(descriptors.begin(), reply.second.get());
  EXPECT(send_bytes(channel.first, wire::encode(Request{1, operation}), descriptors).has_value());
  reply.second.close();
  auto answer = next_reply(reply.first);
  trial.disarm();
  return answer;
}

}  // namespace bobbin::test
