// Whole packets over a Unix socket.
#pragma once

#include "common/socket.h"

namespace bobbin {

// A peer that ends with a packet unread resets the connection. This reads past that, to what it had sent.
Result<Received> receive_despite_reset(const Fd& socket, std::span<char> buffer, int flags = 0);

// Whole packets, on a socket that blocks. An empty one is the end of the stream.
Result<> send_packet(const Fd& socket, std::string_view bytes);
Result<std::string_view> receive_packet(const Fd& socket, std::span<char> buffer);

}  // namespace bobbin
