// The links among the stock services of one job: TLS 1.3, keyed by their secret and their list. Each service
// sends on a connection that it made, and each connection has a thread, so a paused peer holds up no other.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>

#include "executor/api/peer_list.h"
#include "executor/service/mailbox.h"

struct ssl_ctx_st;

namespace bobbin::service {

constexpr size_t kMaxPeerMessageBytes = 64 << 20;

// It lasts as long as the process, since its threads do.
class Peers {
 public:
  // Both are called from the loop. A peer that is lost stays lost.
  struct Observer {
    std::function<void(uint32_t peer, const std::string& message)> heard;
    std::function<void(uint32_t peer, const std::string& reason)> lost;
  };

  explicit Peers(Mailbox& mailbox) : mailbox_(mailbox) {}

  // This service is the first in the list on whose address it can listen.
  Result<> open(std::string_view list, const std::string& secret, Observer observer);
  uint32_t size() const { return std::max<uint32_t>(addresses_.size(), 1); }
  uint32_t own_index() const { return own_index_; }
  std::string name_of(uint32_t peer) const { return addresses_.at(peer).str(); }
  // The same on every peer, and no outsider can guess it.
  std::string common_name(std::string_view label) const;
  void send(uint32_t peer, std::string message);
  bool has_sent_all() const { return unsent_ == 0; }

 private:
  struct Queue {
    std::mutex mutex;
    std::condition_variable filled;
    std::deque<std::string> messages;
  };

  void accept_all();
  void receive_all(Fd socket);
  Result<> send_all(uint32_t peer);
  void lose(uint32_t peer, const Error& error);

  Mailbox& mailbox_;
  Observer observer_;
  std::vector<Address> addresses_;
  uint32_t own_index_ = 0;
  std::string key_;
  ssl_ctx_st* context_ = nullptr;
  Fd listener_;
  std::deque<Queue> queues_;
  std::atomic<int> unproven_ = 0;  // connections that have yet to prove themselves
  std::atomic<size_t> unsent_ = 0;
};

}  // namespace bobbin::service
