// Sockets that lead to an ordinary user, who can send descriptors that take for ever to close: a socket that
// lingers, or a file on their own FUSE mount. The kernel also closes those that are read with no room for
// them, or left unread in a socket that is closed. None of that may happen on the event loop.
#pragma once

#include "common/socket.h"
#include "executor/events/loop.h"

namespace bobbin::user_sockets {

// Does not wait. Every descriptor in the result must go to close_aside(). After a truncated one, hang up.
Result<Received> receive(const Fd& socket, std::span<char> buffer);
// Call this before the first receive().
void prepare(const Fd& socket);

// On a thread that is that user's alone, and lasts as long as it has work.
void close_aside(uid_t user, std::vector<Fd> descriptors);
void hang_up(uid_t user, Fd socket);
void hang_up(uid_t user, Watch& socket);

size_t unclosed_of(uid_t user);
size_t unclosed_in_all();

}  // namespace bobbin::user_sockets
