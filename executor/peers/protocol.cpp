#include "executor/peers/protocol.h"

#include "common/packets.h"
#include "executor/api/sealed.h"

namespace bobbin::mover {

Note Note::of(Verb verb, const Result<json::Value>& content) {
  if (!content) return {verb, "", content.error()};
  return {verb, json::print(*content)};
}

Result<json::Value> Note::content() const {
  if (error) return Failure(*error);
  return json::parse(json);
}

Result<> send_note(const Fd& socket, const Note& note, std::vector<int> descriptors, int flags) {
  const Fd file = TRY(seal(note));
  descriptors.insert(descriptors.begin(), file.get());
  return send_bytes(socket, "n", descriptors, flags).map([](size_t /*all*/) {});
}

Result<Delivery> receive_note(const Fd& socket, int flags) {
  std::array<char, 1> byte{};
  auto first = receive_despite_reset(socket, byte, flags);
  Received received = TRY(std::move(first));
  if (received.descriptors.empty()) return fail_with_errno(EPIPE, "hear from the daemon");
  Note note = TRY(read_all(received.descriptors.front(), 2 * kMaxMessageBytes).and_then(wire::decode<Note>));
  received.descriptors.erase(received.descriptors.begin());
  return Delivery{std::move(note), std::move(received.descriptors)};
}

}  // namespace bobbin::mover
