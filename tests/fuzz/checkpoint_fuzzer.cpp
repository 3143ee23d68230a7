// Sealed streams, and the file that `bobbin checkpoint --export` writes. Only the very bytes that were sealed
// are accepted. checkpoint_trees.cpp adds what is unpacked.
#include <openssl/crypto.h>
#include <unistd.h>

#include "checkpoint/seal.h"
#include "common/packets.h"
#include "executor/mover/transfers.h"
#include "executor/peers/link.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/mock_daemon.h"

namespace bobbin::fuzz {
namespace {

using checkpoint::Binding;
using checkpoint::Content;
using checkpoint::Seal;

// Clearing up at the exit, OpenSSL would lose what it keeps for the mock daemon's thread, and that shows as a
// leak.
[[maybe_unused]] const int kOpenSslStays = OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);

const checkpoint::ClusterKey& cluster_key() {
  static const auto key = must(checkpoint::ClusterKey::parse(
      text(checkpoint::kKeyFileStart, std::string(checkpoint::kKeyDigits, '7'))));
  return key;
}

Binding binding_for(Content content, uint32_t round) {
  return {content, {must(ContainerId::parse("name")), round}, "alice", 1000};
}

Strings sealed(const Binding& binding, const Strings& frames, bool compress) {
  FdPair ends = must(make_packet_pair());
  Seal seal = must(Seal::to_write(cluster_key(), binding, ends.second, compress));
  for (const std::string& frame : frames) must(seal.write({frame, &frame == &frames.back()}));
  ends.second.close();
  return packets_in(ends.first);
}

// `frames` gets those that opened, even if a later one does not.
Result<> unseal(const Binding& binding, const Fd& socket, Strings& frames) {
  Seal seal = TRY(Seal::to_read(cluster_key(), binding, socket));
  for (checkpoint::Frame frame; !frame.last;) {
    frame = TRY(seal.read());
    frames.emplace_back(frame.bytes);
  }
  return {};
}

const Strings kFrames = {"first", std::string(300, 'x'), "", "last"};

bool check_sealed_stream(std::string_view input) {
  static const Strings authentic = sealed(binding_for(Content::kImages, 0), kFrames, true);
  const Strings packets = pieces_of(input);
  Strings frames;
  const bool whole = accepted(unseal(binding_for(Content::kImages, 0), socket_with(packets), frames));
  REQUIRE(whole == (frames.size() == kFrames.size()));
  for (size_t index = 0; index < frames.size(); ++index)
    REQUIRE(frames[index] == kFrames.at(index) && packets[0] == authentic[0] &&
            packets[index + 1] == authentic[index + 1]);
  return whole;
}

Strings sealed_streams() {
  return {join(sealed(binding_for(Content::kImages, 0), kFrames, true), kBetweenPieces)};
}

Strings altered_streams() {
  Strings swapped = pieces_of(sealed_streams().front());
  Strings flagged = swapped;
  std::swap(swapped[1], swapped[2]);
  flagged[1][0] |= 1;  // as the last
  return {join(swapped, kBetweenPieces), join(flagged, kBetweenPieces)};
}

// Any frames come back as they went, but not as cargo, nor in another round, nor for another user.
bool check_sealing(std::string_view input) {
  Strings frames = pieces_of(input);
  frames.resize(std::min(frames.size(), kMaxFrames));
  const Binding binding = binding_for(Content::kImages, 1);
  const Strings packets = sealed(binding, frames, input.size() % 2 == 0);
  std::array others = {binding_for(Content::kCargo, 1), binding_for(Content::kImages, 2), binding, binding};
  others[2].user += "2";
  others[3].previous_salt = "other";
  Strings opened;
  REQUIRE(!unseal(others[input.size() / 2 % others.size()], socket_with(packets), opened) && opened.empty());
  must(unseal(binding, socket_with(packets), opened));
  REQUIRE(opened == frames);
  return true;
}

Strings plain_streams() { return {join(kFrames, kBetweenPieces), join(kFrames, kBetweenPieces) + "."}; }

// Like the helper, this stops at a stream's last frame. Whether the mover notices any more is a race.
bool frames_were_ignored = false;

Result<> unseal_as_helper(const Binding& binding, const Fd& socket, Strings& frames) {
  TRY(unseal(binding, socket, frames));
  frames_were_ignored |= !packets_in(socket).empty();
  return {};
}

Result<json::Value> unseal_cargo(const op::Cargo& asked, std::span<const Fd> sockets) {
  Strings frames;
  const auto whole = unseal_as_helper({Content::kCargo, asked.round, asked.user, 1000}, sockets[0], frames);
  for (const std::string& frame : frames) (void)(frame.empty() || send_packet(sockets[1], frame));
  return whole.map([] { return json::Value(); });
}

Result<json::Value> answer_as_helper(const mover::Note& question, std::span<const Fd> sockets) {
  if (question.verb == mover::Verb::kAccept) return json::from(mover::Job{"c1", "alice", "name"});
  if (!question.operation) return {};
  if (const auto* cargo = std::get_if<op::Cargo>(&*question.operation)) return unseal_cargo(*cargo, sockets);
  Strings frames;
  if (const auto* images = std::get_if<op::ReceiveDump>(&*question.operation))
    TRY(unseal_as_helper({Content::kImages, images->round, images->user, 1000}, sockets[0], frames));
  return {};
}

std::vector<Fd> only(Fd file) {
  std::vector<Fd> files;
  files.push_back(std::move(file));
  return files;
}

Strings exports() {
  const Fd file = file_with("");
  auto link = must(mover::FileLink::to_write(only(must(file.duplicate()))));
  must(link.send(json::from(mover::FileHeader{"name", "alice"})));
  for (const Strings& stream : {sealed(binding_for(Content::kCargo, 0), {R"({"has_files":true})", ""}, true),
                                sealed(binding_for(Content::kCargo, 1), {"Z", ""}, true),
                                sealed(binding_for(Content::kImages, 0), kFrames, true)}) {
    for (const std::string& packet : stream) must(link.send_data(packet));
    must(link.send_data(""));
  }
  lseek(file.get(), 0, SEEK_SET);
  return {must(read_all(file, 1 << 20))};
}

Strings altered_exports() {
  constexpr std::string_view kSwapped = R"({"user":"alice","name":"name"})";
  const std::string file = exports().front();
  return {std::string(file).replace(file.find('{'), kSwapped.size(), kSwapped), file + "x"};
}

bool check_export(std::string_view input) {
  static const std::string authentic = exports().front();
  answer_mover_with(answer_as_helper);
  frames_were_ignored = false;
  const bool loaded = accepted(mover::load(only(file_with(input))));
  const size_t unpacked = settle_mover();
  REQUIRE(loaded == (input == authentic) || frames_were_ignored);
  REQUIRE(unpacked <= 1 && (!loaded || unpacked == 1));
  return loaded;
}

const Parsers kCheckpointParsers = {{"sealed", check_sealed_stream, sealed_streams, altered_streams},
                                    {"sealing", check_sealing, plain_streams},
                                    {"export", check_export, exports, altered_exports}};

}  // namespace
}  // namespace bobbin::fuzz
