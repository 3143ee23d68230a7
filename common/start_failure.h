// How a container that cannot start says so to its monitor. start_signal.h has the rest of their handshake.
#pragma once

#include "common/socket.h"

namespace bobbin {

constexpr int kStatusBobbinFailed = 125;

// In place of either step: "failed STATUS MESSAGE".
inline void report_start_failure(const Fd& socket, int status, std::string_view message) {
  (void)send_bytes(socket, text("failed ", status, " ", printable(message.substr(0, 1000))));
}

}  // namespace bobbin
