#include "helper/shared/call.h"

#include <sys/socket.h>

#include "common/socket.h"
#include "common/wire.h"
#include "helper/shared/audit.h"

namespace bobbin::helper {

bool Call::answer(const Result<uint64_t>& result) {
  if (!reply) return false;
  audit::conclude(result.map([](uint64_t /*value*/) {}));
  return send_reply(std::exchange(reply, {}), id, result, output);
}

bool send_reply(const Fd& socket, uint64_t id, const Result<uint64_t>& result, const std::string& output) {
  const Reply reply{id, result ? std::nullopt : std::optional(result.error()), result.value_or(0), output};
  return send_bytes(socket, wire::encode(reply), {}, MSG_DONTWAIT).has_value();
}

Result<> check_socket_leads_to(const Fd& socket, uid_t caller) {
  int type = 0;
  socklen_t size = sizeof type;
  const bool packets =
      getsockopt(socket.get(), SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_SEQPACKET;
  if (!packets || TRY(peer_of(socket)).uid != caller)
    return fail(Cause::kInvalid, "not a packet socket of the caller's own");
  return {};
}

}  // namespace bobbin::helper
