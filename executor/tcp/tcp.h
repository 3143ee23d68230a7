// TCP sockets by address. A look-up needs shared libraries, so no static program may call these.
#pragma once

#include <functional>

#include "common/fd.h"
#include "executor/api/address.h"

namespace bobbin {

// `flags` are those of socket(), such as SOCK_NONBLOCK.
Result<Fd> listen_on(const Address& address, int flags = 0);
// Tries each of the host's addresses. `tune` gets each socket before it connects.
Result<Fd> connect_to(const Address& address, const std::function<void(const Fd&)>& tune = {});

}  // namespace bobbin
