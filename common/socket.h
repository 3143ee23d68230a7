// Bytes and descriptors over a Unix socket.
#pragma once

#include <sys/socket.h>

#include <span>
#include <vector>

#include "common/fd.h"

namespace bobbin {

constexpr size_t kMaxDescriptors = 16;

struct Received {
  std::string_view bytes;  // in the caller's buffer; empty at the end of the stream
  std::vector<Fd> descriptors;
  bool truncated = false;  // the packet or its descriptors did not fit
};

// Both take flags such as MSG_DONTWAIT. Sending returns how many bytes went, and never raises SIGPIPE.
Result<size_t> send_bytes(const Fd& socket, std::string_view bytes, std::span<const int> descriptors = {},
                          int flags = 0);
Result<Received> receive_bytes(const Fd& socket, std::span<char> buffer, int flags = 0);

Result<ucred> peer_of(const Fd& socket);

std::vector<int> numbers_of(std::span<const Fd> descriptors);

}  // namespace bobbin
