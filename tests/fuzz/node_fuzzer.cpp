// What one node says to another, inside TLS. The mover runs as it is, at either end, with the input in place
// of the other node: this file stands in for executor/peers/tls.cpp, and opens no connection.
#include "executor/daemon/moves/launch_context.h"
#include "executor/mover/transfers.h"
#include "executor/peers/tls.h"
#include "tests/fuzz/mock_daemon.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/specs.h"

namespace bobbin::fuzz {
namespace {

constexpr size_t kFrameHeadBytes = 5;

struct Conversation {
  std::string unread;
  std::string written;
  size_t reads = 0;
  bool admitted = false;
  bool greeted = false;
  uint32_t rounds = 0;
} conversation;

std::string frame_head(char kind, size_t size) {
  std::string frame(1, kind);
  for (int shift = 0; shift < 32; shift += 8) frame += static_cast<char>(size >> shift);
  return frame;
}

// A piece is a frame's kind and content. Its length is worked out, so that a mutation inside a message gets
// beyond the framing. After `=` it goes as it is.
void begin_conversation(std::string_view input) {
  conversation = {};
  for (const std::string& piece : pieces_of(input)) {
    if (piece.empty()) continue;
    conversation.unread += (piece[0] == '=' ? "" : frame_head(piece[0], piece.size() - 1)) + piece.substr(1);
  }
}

Result<json::Value> take_launch_context(const json::Value& offered) {
  const auto launch_context = TRY(json::to<daemon::LaunchContext>(offered));
  REQUIRE(is_printable(obstacle_to_restore(launch_context, 1000, nullptr)));
  if (!check_admission(launch_context.spec)) return fail("the spec is refused");
  conversation.admitted = true;
  return json::from(mover::Job{"c1", "alice", "move"});
}

Result<json::Value> take_greeting(const json::Value& caller) {
  REQUIRE(must(json::to<mover::Caller>(caller)).greeting.version == mover::kProtocolVersion);
  conversation.greeted = true;
  return {};
}

// The other node chooses neither whose the images are, nor where they go, nor their order.
Result<json::Value> take_images(const op::ReceiveDump& asked, const Fd& socket) {
  REQUIRE(conversation.admitted && asked.id.str() == "c1" && asked.user == "alice");
  REQUIRE(asked.round.number == conversation.rounds++);
  for (const std::string& packet : packets_in(socket)) REQUIRE(packet.size() <= kMaxSealedBytes);
  return {};
}

Result<json::Value> answer_as_node(const mover::Note& question, std::span<const Fd> descriptors) {
  using mover::Verb;
  const json::Value content = TRY(question.content());
  if (question.verb == Verb::kGreeted) return take_greeting(content);
  if (question.verb == Verb::kAccept) return take_launch_context(content["launch_context"]);
  if (question.verb == Verb::kBegin) return fail(Cause::kState, "the container has ended");
  if (question.verb == Verb::kGo) return REQUIRE(conversation.rounds > 0), content;
  const auto* images = std::get_if<op::ReceiveDump>(&question.operation.value());
  return images != nullptr ? take_images(*images, descriptors[0]) : json::Value();
}

// The other node is told of a failure, in a frame that it will take.
bool end_conversation(const Result<json::Value>& result) {
  settle_mover();
  if (accepted(result)) return true;
  const std::string& last = conversation.written;
  REQUIRE(last.starts_with('F') && last.size() <= kFrameHeadBytes + (16 << 10));
  REQUIRE(
      result.error().message.starts_with(must(json::parse_as<Error>(last.substr(kFrameHeadBytes))).message));
  return false;
}

bool check_as_origin(std::string_view input) {
  answer_mover_with(answer_as_node);
  begin_conversation(input);
  const bool served = end_conversation(mover::serve({}, Fd()));
  REQUIRE(!served || conversation.greeted);
  return served;
}

bool check_as_target(std::string_view input) {
  answer_mover_with(answer_as_node);
  begin_conversation(input);
  const bool arrived =
      end_conversation(mover::call({.peer = "origin:1", .greeting = {.pull = mover::Pull{}}}));
  REQUIRE(!arrived || conversation.rounds > 0);
  return arrived;
}

template <class T>
std::string message_with(const T& value) {
  return "M" + json::print(json::from(value));
}

Strings greetings() {
  const auto all = sample<mover::Greeting>();
  return {text(message_with(mover::Greeting{.pull = all.pull}), kBetweenPieces,
               R"(F{"message":"no","cause":"state"})"),
          message_with(mover::Greeting{.outcome = all.outcome}),
          message_with(mover::Greeting{.invitation = all.invitation})};
}

template <size_t Limit>
Strings oversized_frames() {
  auto head = [](char kind) { return "=" + frame_head(kind, Limit + 1); };
  return {head('M'), head('F')};
}

Strings moves() {
  Strings seeds;
  for (const api::Spec& spec : valid_specs()) {
    auto launch_context = sample<daemon::LaunchContext>();
    std::tie(launch_context.spec, launch_context.uid, launch_context.obstacle) = std::tuple(spec, 1000, "");
    seeds.push_back(join({message_with(launch_context), R"(M{"last":false})", "DP", "D", "Dimages", "D",
                          R"(M{"last":true})", "DZ", "D", "Dimages", "D", message_with(mover::Go{})},
                         kBetweenPieces));
  }
  return seeds;
}

const Parsers kNodeParsers = {{"origin", check_as_origin, greetings, oversized_frames<64 << 10>},
                              {"target", check_as_target, moves, oversized_frames<mover::kMaxMessageBytes>}};

}  // namespace
}  // namespace bobbin::fuzz

namespace bobbin::mover {

using fuzz::conversation;

TlsLink::TlsLink(Fd socket) : socket_(std::move(socket)), session_(nullptr, nullptr) {}

// Nothing ever shows on the socket that is watched.
Result<TlsLink> TlsLink::accept(Fd /*socket*/, uint32_t /*timeout_ms*/) {
  static const FdPair silent = fuzz::must(make_packet_pair());
  return TlsLink(TRY(silent.first.duplicate()));
}

Result<TlsLink> TlsLink::connect(const Address& /*peer*/, uint32_t timeout_ms) {
  return accept(Fd(), timeout_ms);
}

std::string TlsLink::peer_host() const { return "peer"; }

Result<> TlsLink::write(std::string_view bytes) {
  conversation.written = bytes;
  return {};
}

// Before a greeting has been accepted, a node can make this one set aside only 64 KiB.
Result<> TlsLink::read(std::span<char> bytes) {
  REQUIRE(bytes.size() <= (conversation.written.empty() ? 64 << 10 : kMaxMessageBytes));
  if (bytes.size() > conversation.unread.size() || ++conversation.reads > 2 * fuzz::kMaxFrames)
    return fail("the other node hung up");
  conversation.unread.erase(0, conversation.unread.copy(bytes.data(), bytes.size()));
  return {};
}

}  // namespace bobbin::mover
