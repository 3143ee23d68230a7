// In a round's stream, each file is an Entry and then its bytes, and the Manifest comes last.
#include "checkpoint/module/images.h"

#include <sys/file.h>
#include <unistd.h>

#include "checkpoint/module/criu.h"
#include "common/directory.h"
#include "common/packets.h"
#include "common/paths.h"
#include "common/trusted_path.h"
#include "common/wire.h"

namespace bobbin::helper {
namespace {

using checkpoint::Binding;
using checkpoint::Content;
using checkpoint::Frame;
using checkpoint::Seal;

constexpr const char* kManifest = "bobbin-manifest";
constexpr const char* kSurroundings = "bobbin-surroundings";
constexpr size_t kMaxSurroundingsBytes = 256 << 20;

struct Entry {
  static constexpr uint32_t kVersion = 1;
  std::string name;
  uint64_t size = 0;
  BOBBIN_FIELDS(name, size)
};

// Only root and CRIU have written here.
Result<> empty(const Fd& directory) {  // NOLINT(misc-no-recursion)
  for (const DirectoryEntry& entry : TRY(read_directory(TRY(open_beneath(directory, ".", kDirectory))))) {
    const auto inner = open_beneath(directory, entry.name, kDirectory);
    if (inner) TRY(empty(*inner));
    TRY(check(unlinkat(directory.get(), entry.name.c_str(), inner ? AT_REMOVEDIR : 0), "delete ",
              entry.name));
  }
  return {};
}

Result<> keep_manifest(const Fd& round, std::string_view bytes) {
  return write_all(TRY(open_beneath(round, kManifest, O_WRONLY | O_CREAT | O_EXCL, 0600)).get(), bytes);
}

// A later round needs to know which pages were sent, but not what they held.
Result<> send_file(const Fd& round, const std::string& name, Seal& seal, std::vector<char>& buffer) {
  const auto file = open_beneath(round, name, O_RDWR);
  if (failed_with(file, ELOOP)) return {};  // the link to the round before
  if (!file) return Failure(file.error());
  uint64_t left = TRY(file->status()).st_size;
  TRY(seal.write({wire::encode(Entry{name, left})}));
  while (left > 0) {
    const ssize_t count = read(file->get(), buffer.data(), buffer.size());
    if (count <= 0) return fail_with_errno(count < 0 ? errno : EIO, "read ", name);
    TRY(seal.write({{buffer.data(), static_cast<size_t>(count)}}));
    left -= count;
  }
  return name.starts_with("pages-") ? check(ftruncate(file->get(), 0), "empty ", name) : Result<>();
}

Result<> receive_file(const Fd& round, const Entry& entry, Seal& seal) {
  const Fd file = TRY(open_beneath(round, entry.name, O_WRONLY | O_CREAT | O_EXCL, 0600));
  for (uint64_t size = 0; size < entry.size;) {
    const Frame frame = TRY(seal.read());
    TRY(context(write_all(file.get(), frame.bytes), "keep the images in ", paths::images_directory()));
    size += frame.bytes.size();
  }
  return {};
}

}  // namespace

Result<> Surroundings::write(const Fd& round) const {
  return write_all(TRY(open_beneath(round, kSurroundings, O_WRONLY | O_CREAT | O_EXCL, 0600)).get(),
                   wire::encode(*this, wire::Fields::kTagged));
}

Result<Surroundings> Surroundings::read(const Fd& round) {
  auto bytes = read_beneath(round, kSurroundings, kMaxSurroundingsBytes);
  if (failed_with(bytes, ENOENT)) return Surroundings{};
  return wire::decode_fields<Surroundings>(TRY(std::move(bytes)), wire::Fields::kTagged);
}

// Whoever had the lock before may have removed the directory.
Result<Images> Images::lock(const ContainerId& id) {
  Fd parent = TRY(context(open_trusted(paths::images_directory(), kDirectory), "run `bobbin setup`"));
  while (true) {
    Fd directory = TRY(open_beneath(TRY(make_beneath(parent, id.str(), 0700)), ".", kDirectory));
    TRY(check(flock(directory.get(), LOCK_EX), "lock the images of ", id));
    if (TRY(directory.status()).st_nlink > 0) return Images(std::move(parent), std::move(directory), id);
  }
}

Result<> Images::discard() const {
  TRY(empty(directory_));
  return check(unlinkat(parent_.get(), id_.str().c_str(), AT_REMOVEDIR), "delete the images of ", id_);
}

Result<Fd> Images::begin_round(Binding& binding) const {
  const uint32_t number = binding.round.number;
  if (number >= kMaxRounds) return fail(Cause::kInvalid, "a checkpoint has at most ", kMaxRounds, " rounds");
  if (number == 0) TRY(empty(directory_));
  if (number > 0) binding.previous_salt = TRY(manifest(number - 1)).salt;
  TRY(check(mkdirat(directory_.get(), text(number).c_str(), 0700), "begin round ", number));
  return open_beneath(directory_, text(number), kDirectory);
}

Result<Manifest> Images::manifest(uint32_t round) const {
  const auto bytes = read_beneath(directory_, text(round, "/", kManifest), kMaxFrameBytes);
  if (failed_with(bytes, ENOENT))
    return fail(Cause::kInvalid, "round ", round, " of the checkpoint is missing");
  return bytes.and_then(wire::decode<Manifest>);
}

Result<uint32_t> Images::last_round() const {
  uint32_t round = 0;
  while (!TRY(manifest(round)).last) ++round;
  return round;
}

Result<> check_sockets(const Context& helper, const Call& call, size_t count) {
  if (call.descriptors.size() != count) return fail(Cause::kInvalid, "this needs ", count, " descriptors");
  for (const Fd& each : call.descriptors) TRY(check_socket_leads_to(each, helper.service.account.uid));
  return {};
}

// The copy that stays here is never the last, since its pages are gone: only what was received is restored.
Result<> send_round(const Fd& round, Seal& seal, Manifest manifest) {
  std::vector<char> buffer(kMaxFrameBytes);
  for (const DirectoryEntry& entry : TRY(read_directory(round)))
    TRY(send_file(round, entry.name, seal, buffer));
  manifest.salt = seal.salt();
  const std::string bytes = wire::encode(manifest);
  if (!manifest.last) TRY(keep_manifest(round, bytes));
  return seal.write({bytes, true});
}

template <>
Result<> perform(const Context& helper, const op::ReceiveDump& request, Call& call) {
  TRY(check_sockets(helper, call, 1));
  const Account user = TRY(PermittedUser::check(request.user)).account();
  const auto key = TRY(checkpoint::ClusterKey::load());
  const Images images = TRY(Images::lock(request.id));
  Binding binding{Content::kImages, request.round, user.name, user.uid};
  const Fd round = TRY(images.begin_round(binding));
  if (request.round.number > 0)
    TRY(check(symlinkat(text("../", request.round.number - 1).c_str(), round.get(), "parent"),
              "link the rounds"));
  Seal seal = TRY(Seal::to_read(key, binding, call.descriptors[0]));
  while (true) {
    const Frame frame = TRY(seal.read());
    if (frame.last) return keep_manifest(round, frame.bytes);
    TRY(receive_file(round, TRY(wire::decode<Entry>(frame.bytes)), seal));
  }
}

template <>
Result<> perform(const Context& /*helper*/, const op::DiscardImages& request, Call& /*call*/) {
  if (access(paths::images_directory().c_str(), F_OK) < 0) return {};
  const Images images = TRY(Images::lock(request.id));
  if (!request.keep_connections) TRY(checkpoint::end_silence(request.id));
  return images.discard();
}

template <>
Result<> perform(const Context& helper, const op::Cargo& request, Call& call) {
  TRY(check_sockets(helper, call, 2));
  const Account user = TRY(PermittedUser::check(request.user)).account();
  const auto key = TRY(checkpoint::ClusterKey::load());
  const Binding binding{Content::kCargo, request.round, user.name, user.uid};
  const Fd& input = call.descriptors[0];
  const Fd& output = call.descriptors[1];
  Seal seal =
      TRY(request.unseal ? Seal::to_read(key, binding, input) : Seal::to_write(key, binding, output, true));
  std::vector<char> buffer(kMaxFrameBytes);
  for (Frame frame; !frame.last;) {
    if (request.unseal) {
      frame = TRY(seal.read());
      if (!frame.last) TRY(send_packet(output, frame.bytes));
    } else {
      frame.bytes = TRY(receive_packet(input, buffer));
      frame.last = frame.bytes.empty();
      TRY(seal.write(frame));
    }
  }
  return {};
}

}  // namespace bobbin::helper
