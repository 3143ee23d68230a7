// What people write into requests: URLs, resource names, units, addresses and lists of peers.
#include <cmath>
#include <csignal>

#include "executor/api/address.h"
#include "executor/api/peer_list.h"
#include "executor/json/units.h"
#include "executor/tasks/source.h"
#include "tests/fuzz/fuzz.h"

namespace bobbin::fuzz {
namespace {

void check_password_is_hidden(std::string_view rest) {
  constexpr std::string_view kPassword = "s3cr3t";
  if (rest.find(kPassword) != std::string_view::npos) return;
  const std::string url = text("https://user:", kPassword, "@", rest);
  const auto source = Source::parse(url);
  const std::string shown = without_secrets(url) + (source ? source->identity() : source.error().message);
  REQUIRE(shown.find(kPassword) == std::string::npos);
  REQUIRE(scrub(text("wrong password ", kPassword), url).find(kPassword) == std::string::npos ||
          contains(rest, '@'));
}

bool check_url(std::string_view input) {
  check_password_is_hidden(input);
  const auto source = Source::parse(input);
  if (!accepted(source)) return false;
  const std::string name = source->file_name();
  REQUIRE(!name.empty() && name[0] != '.' && !contains(name, '/') && name.size() <= 255);
  REQUIRE(source->sha256.empty() || source->sha256.size() == 64);
  REQUIRE(contains(input, '\0') || !contains(source->location + name, '\0'));
  if (source->scheme == Scheme::kFile) return REQUIRE(source->location.starts_with('/')), true;
  REQUIRE(is_printable(source->location) && !contains(source->location, ' ') &&
          !contains(source->location, '#'));
  return true;
}

Strings urls() {
  return {"/a/b#c#archive&public", "file://localhost/a%20b#sha256=" + std::string(64, 'A'),
          "https://u:p@[::1]:8443/a%2Fb?token=secret#image",
          "webhdfs://n:9870/a?user.name=u&delegation=token"};
}

bool check_name_of_resource(std::string_view input) {
  if (!accepted(check_resource_name(input))) return false;
  REQUIRE(input.size() <= kMaxResourceNameBytes && is_printable(input));
  for (const std::string& name : pieces_of(input, "/")) REQUIRE(!name.empty() && name != "." && name != "..");
  return true;
}

Strings names_of_resources() { return {"lib/a.jar"}; }

bool check_units(std::string_view input) {
  const auto size = parse_size(input);
  if (accepted(size)) {
    const uint64_t shown = must(parse_size(format_size(*size)));
    REQUIRE(*size <= 1ULL << 60 && std::max(shown, *size) - std::min(shown, *size) <= *size / 16);
  }
  const auto cpus = parse_cpus(input);
  if (accepted(cpus)) REQUIRE(*cpus >= 0 && *cpus < HUGE_VAL);
  const auto time = parse_duration_ms(input);
  if (accepted(time)) REQUIRE(must(parse_duration_ms(text(*time, "ms"))) == *time);
  const auto signal = parse_signal(input);
  if (accepted(signal)) REQUIRE(*signal >= 0 && *signal < NSIG);
  return size || cpus || time || signal;
}

Strings units() { return {"1.5 GiB", "1024P", "0.5", "500ms", "1193h", "sigterm", "RTMIN+3"}; }

bool check_address(std::string_view input) {
  const auto address = Address::parse_own(input);
  if (!accepted(address)) return false;
  REQUIRE(address->port != 0 && address->host.size() <= 255 && is_printable(address->host));
  if (address->host.empty()) return REQUIRE(!Address::parse(input)), true;
  const auto again = Address::parse(address->str());
  REQUIRE(again ? again->host == address->host && again->port == address->port : contains(input, '%'));
  return true;
}

Strings addresses() { return {"7470", "node-7.example:7470", "[fe80::1%eth0]:1"}; }

bool check_peers(std::string_view input) {
  const auto peers = service::parse_peers(input);
  if (!accepted(peers)) return false;
  REQUIRE(!peers->empty() && peers->size() <= service::kMaxPeers);
  Strings seen;
  for (const Address& peer : *peers) {
    REQUIRE(peer.port != 0 && !peer.host.empty() && is_printable(peer.host) && !contains(seen, peer.str()));
    seen.push_back(peer.str());
  }
  return true;
}

Strings peer_lists() { return {"a:1, a:2,[::1]:3"}; }

const Parsers kWordParsers = {{"url", check_url, urls},
                              {"resource", check_name_of_resource, names_of_resources},
                              {"unit", check_units, units},
                              {"address", check_address, addresses},
                              {"peers", check_peers, peer_lists}};

}  // namespace
}  // namespace bobbin::fuzz
