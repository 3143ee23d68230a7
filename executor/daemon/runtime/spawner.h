// A confined daemon can start no program, and one that it started would be confined too: the helper could not
// become root, nor CRIU work. So it first forks this small process, which starts three programs for it, each
// with fixed arguments and no environment. They are the daemon's own children, and the kernel reaps them.
#pragma once

#include <sys/resource.h>

#include "executor/events/loop.h"

namespace bobbin::daemon::spawner {

enum class Program : uint8_t { kHelper, kMover, kStandby };

// Once. Returns a pidfd.
Result<Fd> fork_off();
// A daemon cannot replace a spawner that was killed. It ends, as in a crash, and the next has a new one.
Watch watch(Loop& loop, Fd process);

// `input` becomes the program's standard input. By default its limit on open files is the daemon's.
Result<pid_t> start(Program program, const Fd& input, std::optional<rlimit> open_files = {});

}  // namespace bobbin::daemon::spawner
