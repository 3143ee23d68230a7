#include "common/packets.h"

namespace bobbin {

Result<Received> receive_despite_reset(const Fd& socket, std::span<char> buffer, int flags) {
  auto received = receive_bytes(socket, buffer, flags);
  return failed_with(received, ECONNRESET) ? receive_bytes(socket, buffer, flags) : std::move(received);
}

Result<> send_packet(const Fd& socket, std::string_view bytes) {
  return send_bytes(socket, bytes).map([](size_t /*all*/) {});
}

Result<std::string_view> receive_packet(const Fd& socket, std::span<char> buffer) {
  const Received packet = TRY(receive_bytes(socket, buffer));
  if (packet.truncated) return fail(Cause::kInvalid, "a packet is larger than ", buffer.size(), " bytes");
  return packet.bytes;
}

}  // namespace bobbin
