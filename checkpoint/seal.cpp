#include "checkpoint/seal.h"

#include <openssl/evp.h>
#include <sys/random.h>
#include <zstd.h>

#include "common/packets.h"
#include "common/wire.h"

namespace bobbin::checkpoint {
namespace {

constexpr char kLast = 1;
constexpr char kCompressed = 2;
constexpr size_t kTagBytes = 16;

struct Opening {
  static constexpr uint32_t kVersion = 1;
  std::string salt;
  BOBBIN_FIELDS(salt)
};

Result<std::string> new_salt() {
  std::array<unsigned char, 48> random{};
  if (getrandom(random.data(), random.size(), 0) != static_cast<ssize_t>(random.size()))
    return fail_with_errno(errno, "getrandom");
  std::string salt;
  for (const unsigned char each : random) salt += static_cast<char>('a' + each % 16);
  return salt;
}

Failure not_authentic() {
  return fail(
      Cause::kDenied,
      "the checkpoint is refused: it was altered or reordered, is another user's (or the user's uid differs "
      "here), or was sealed by another cluster");
}

Failure cut_short() { return fail(Cause::kInvalid, "the checkpoint is refused: it is cut short"); }

unsigned char* as_bytes(const char* data) {
  return reinterpret_cast<unsigned char*>(const_cast<char*>(data));
}

}  // namespace

Seal::Seal(const Fd& socket, std::string salt)
    : socket_(&socket), salt_(std::move(salt)), cipher_(nullptr, EVP_CIPHER_CTX_free) {}

Result<Seal> Seal::to_write(const ClusterKey& key, const Binding& binding, const Fd& socket, bool compress) {
  Seal seal(socket, TRY(new_salt()));
  seal.compress_ = compress;
  TRY(seal.set_key(key, binding, true));
  TRY(send_packet(socket, wire::encode(Opening{seal.salt_})));
  return seal;
}

Result<Seal> Seal::to_read(const ClusterKey& key, const Binding& binding, const Fd& socket) {
  Seal seal(socket, "");
  const std::string_view packet = TRY(receive_packet(socket, seal.sealed_));
  if (packet.empty()) return cut_short();
  auto opening = wire::decode<Opening>(packet);
  if (!opening) return not_authentic();
  seal.salt_ = std::move(opening->salt);
  TRY(seal.set_key(key, binding, false));
  return seal;
}

Result<> Seal::set_key(const ClusterKey& key, const Binding& binding, bool writing) {
  const DerivedKey derived = TRY(key.derive(text("seal ", wire::encode(binding), salt_)));
  cipher_.reset(EVP_CIPHER_CTX_new());
  if (cipher_ &&
      EVP_CipherInit_ex(cipher_.get(), EVP_aes_256_gcm(), nullptr, derived.data(), nullptr, writing) == 1)
    return {};
  return fail("OpenSSL does not offer AES-256-GCM");
}

// Fails, when reading, unless the tag that was set beforehand is right.
bool Seal::transform(char flags, std::string_view input, char* output) {
  std::array<unsigned char, 12> nonce{};
  std::memcpy(nonce.data(), &position_, sizeof position_);
  ++position_;
  int size = 0;
  return EVP_CipherInit_ex(cipher_.get(), nullptr, nullptr, nullptr, nonce.data(), -1) == 1 &&
         EVP_CipherUpdate(cipher_.get(), nullptr, &size, as_bytes(&flags), 1) == 1 &&
         EVP_CipherUpdate(cipher_.get(), as_bytes(output), &size, as_bytes(input.data()),
                          static_cast<int>(input.size())) == 1 &&
         EVP_CipherFinal_ex(cipher_.get(), as_bytes(output), &size) == 1;
}

Result<> Seal::write(Frame frame) {
  if (frame.bytes.size() > kMaxFrameBytes) return fail("a frame is larger than ", kMaxFrameBytes, " bytes");
  sealed_[0] = frame.last ? kLast : 0;
  if (compress_) {
    // With no more room than the original took, what would not shrink fails.
    const size_t size =
        ZSTD_compress(plain_.data(), frame.bytes.size(), frame.bytes.data(), frame.bytes.size(), 1);
    if (ZSTD_isError(size) == 0) {
      frame.bytes = {plain_.data(), size};
      sealed_[0] |= kCompressed;
    }
  }
  char* const tag = &sealed_[1 + frame.bytes.size()];
  if (!transform(sealed_[0], frame.bytes, &sealed_[1]) ||
      EVP_CIPHER_CTX_ctrl(cipher_.get(), EVP_CTRL_AEAD_GET_TAG, kTagBytes, tag) != 1)
    return fail("OpenSSL could not seal a frame");
  return send_packet(*socket_, {sealed_.data(), 1 + frame.bytes.size() + kTagBytes});
}

Result<Frame> Seal::read() {
  const size_t received = TRY(receive_packet(*socket_, sealed_)).size();
  if (received == 0) return cut_short();
  if (received < 1 + kTagBytes) return not_authentic();
  const char flags = sealed_[0];
  const std::string_view body(&sealed_[1], received - 1 - kTagBytes);
  if (EVP_CIPHER_CTX_ctrl(cipher_.get(), EVP_CTRL_AEAD_SET_TAG, kTagBytes, &sealed_[1 + body.size()]) != 1 ||
      !transform(flags, body, &sealed_[1]))
    return not_authentic();
  const bool last = (flags & kLast) != 0;
  if ((flags & kCompressed) == 0) return Frame{body, last};
  const size_t size = ZSTD_decompress(plain_.data(), plain_.size(), body.data(), body.size());
  if (ZSTD_isError(size) != 0) return fail("decompress a frame: ", ZSTD_getErrorName(size));
  return Frame{{plain_.data(), size}, last};
}

}  // namespace bobbin::checkpoint
