// A connection between two nodes of one cluster: TLS 1.3, with a certificate of the cluster's on both sides.
// Any node may stand for any other, so no name is checked.
#pragma once

#include <memory>

#include "executor/api/address.h"
#include "executor/peers/link.h"

struct ssl_st;

namespace bobbin::mover {

class TlsLink : public Link {
 public:
  // The connection fails once the other node's kernel has been silent for `timeout_ms`.
  static Result<TlsLink> connect(const Address& peer, uint32_t timeout_ms);
  static Result<TlsLink> accept(Fd socket, uint32_t timeout_ms);

  int watched() const override { return socket_.get(); }
  std::string peer_host() const;

 private:
  explicit TlsLink(Fd socket);
  Result<> shake_hands(bool as_client, uint32_t timeout_ms);
  Result<> write(std::string_view bytes) override;
  Result<> read(std::span<char> bytes) override;
  Failure failure() const;

  Fd socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> session_;
};

// For `bobbin doctor`: succeeds if a move from that node could begin. It changes nothing there.
Result<> greet(const Address& peer, uint32_t timeout_ms);

}  // namespace bobbin::mover
