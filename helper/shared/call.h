// A request in progress, and the sockets that root answers on.
#pragma once

#include <sys/types.h>

#include "common/core_operations.h"
#include "common/fd.h"

namespace bobbin::helper {

struct Call {
  uint64_t id = 0;
  Fd reply;
  std::vector<Fd> descriptors;  // the operation's own
  std::string output;           // goes with the answer

  // The first answer counts. An operation that ends in exec answers before it does. True if it was sent.
  bool answer(const Result<uint64_t>& result);
  void finish(const Result<>& outcome) {
    answer(outcome.map([] { return uint64_t{0}; }));
  }
};

// A caller that does not read its replies loses them; it cannot make root wait.
bool send_reply(const Fd& socket, uint64_t id, const Result<uint64_t>& result,
                const std::string& output = "");

// Root writes only to packet sockets that lead to the caller itself: never to a file, and never to a
// service that would trust the sender for being root.
Result<> check_socket_leads_to(const Fd& socket, uid_t caller);

}  // namespace bobbin::helper
