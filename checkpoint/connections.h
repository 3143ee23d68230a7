// A saved TCP connection survives only if its peer hears nothing until it is restored: not the kill's FIN,
// nor the reset that a node sends for a port that it does not know. So an nftables table drops its packets.
// Root keeps a file for each table, from which the next boot makes it again.
#pragma once

#include "common/fd.h"
#include "common/fields.h"
#include "common/ids.h"

namespace bobbin::checkpoint {

struct Endpoint {
  std::string address;  // numeric
  uint16_t port = 0;
  BOBBIN_FIELDS(address, port)

  bool is_v6() const { return contains(address, ':'); }
  bool is_loopback() const { return address.starts_with("127.") || address == "::1"; }
  std::string str() const { return is_v6() ? text("[", address, "]:", port) : text(address, ":", port); }
};

struct Connection {
  Endpoint local;
  Endpoint peer;
  bool is_inside = false;  // over loopback, with both ends in the container
  BOBBIN_FIELDS(local, peer, is_inside)
};

// The connections of one dump.
struct Silence {
  static constexpr uint32_t kVersion = 1;
  std::string name;
  std::vector<Connection> connections;
  BOBBIN_FIELDS(name, connections)
};

// With a new name.
Result<Silence> silence_for(std::vector<Connection> connections);

// In the images' directory, a container's file is this and its id.
constexpr std::string_view kSilencePrefix = ".";

// It takes the place of the container's earlier one.
Result<> begin_silence(const ContainerId& id, const Silence& silence);
// With no name if there is none.
Result<Silence> silence_of(const ContainerId& id);
Result<> end_silence(const ContainerId& id);
// The id of the container that has the silence of this name; empty if none has.
Result<std::string> holder_of(const std::string& name);
// Each makes tables again that a boot, or a firewall's reload, has taken away.
Result<> renew_silence(const ContainerId& id);
Result<> renew_silences();

}  // namespace bobbin::checkpoint
