#include "executor/archives/digest.h"

#include <openssl/evp.h>
#include <unistd.h>

#include <memory>

namespace bobbin {
namespace {

std::string in_hex(const std::array<unsigned char, 32>& digest) {
  std::string hex;
  for (const unsigned char byte : digest)
    hex += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  return hex;
}

}  // namespace

Result<> read_blocks(const Fd& file, const Take& take) {
  std::vector<char> block(256 << 10);
  for (off_t offset = 0;;) {
    const ssize_t count = pread(file.get(), block.data(), block.size(), offset);
    if (count <= 0) return check(count, "read");
    TRY(take({block.data(), static_cast<size_t>(count)}));
    offset += count;
  }
}

Result<std::string> sha256_of_blocks(const std::function<Result<>(const Take&)>& read) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  bool good = state && EVP_DigestInit_ex(state.get(), EVP_sha256(), nullptr) == 1;
  TRY(read([&](std::string_view block) {
    good = good && EVP_DigestUpdate(state.get(), block.data(), block.size()) == 1;
    return Result<>();
  }));
  std::array<unsigned char, 32> digest{};
  if (!good || EVP_DigestFinal_ex(state.get(), digest.data(), nullptr) != 1)
    return fail("OpenSSL cannot compute a SHA-256");
  return in_hex(digest);
}

Result<std::string> sha256_of(std::string_view bytes) {
  std::array<unsigned char, 32> digest{};
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr) != 1)
    return fail("OpenSSL cannot compute a SHA-256");
  return in_hex(digest);
}

}  // namespace bobbin
