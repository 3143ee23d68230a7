// What the stock services of one job are given at launch, to find and to know one another.
#pragma once

#include <vector>

#include "executor/api/address.h"

namespace bobbin::service {

constexpr size_t kMaxPeers = 128;
constexpr size_t kMinSecretBytes = 16;
constexpr size_t kMaxSecretBytes = 4096;

// HOST:PORT,... with an IPv6 address in brackets.
Result<std::vector<Address>> parse_peers(std::string_view list);
Result<> check_secret(std::string_view secret);

}  // namespace bobbin::service
