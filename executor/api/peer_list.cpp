#include "executor/api/peer_list.h"

#include <set>

namespace bobbin::service {
namespace {

constexpr size_t kMaxHostBytes = 255;

Result<Address> parse_address(const std::string& item) {
  const size_t colon = item.rfind(':');
  std::string host = item.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const uint16_t port =
      colon != std::string::npos ? parse_number<uint16_t>(item.substr(colon + 1)).value_or(0) : 0;
  if (host.empty() || host.size() > kMaxHostBytes || printable(host) != host || port == 0)
    return fail(Cause::kInvalid, quote(item), " is not HOST:PORT");
  return Address{host, port};
}

}  // namespace

Result<std::vector<Address>> parse_peers(std::string_view list) {
  const auto items = split(list, ',');
  if (items.empty() || items.size() > kMaxPeers)
    return fail(Cause::kInvalid, "list from 1 to ", kMaxPeers, " peers");
  std::vector<Address> peers;
  std::set<std::string> seen;
  for (const std::string& item : items) {
    peers.push_back(TRY(parse_address(item)));
    if (!seen.insert(peers.back().str()).second)
      return fail(Cause::kInvalid, quote(item), " is listed twice");
  }
  return peers;
}

Result<> check_secret(std::string_view secret) {
  if (secret.size() >= kMinSecretBytes && secret.size() <= kMaxSecretBytes && !contains(secret, '\0'))
    return {};
  return fail(Cause::kInvalid, "the secret must be text of ", kMinSecretBytes, " to ", kMaxSecretBytes,
              " bytes, such as `openssl rand -hex 32` prints");
}

}  // namespace bobbin::service
