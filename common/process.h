// What a process passes on to the next program, and what it does not.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/fd.h"

namespace bobbin {

// Default actions, nothing blocked, no timer pending.
void reset_signals();

// Replaces this process with `program`, which gets `descriptors` as 0, 1, 2... and no others.
// On failure the descriptor table may already have been rearranged.
Failure execute(const Fd& program, const std::vector<std::string>& arguments,
                const std::vector<std::string>& environment, std::vector<int> descriptors);

// The null-terminated array that exec takes. It points into `strings`.
std::vector<char*> c_strings(const std::vector<std::string>& strings);

Result<Fd> open_pidfd(pid_t pid);

// A wait status as a shell reports it: the exit code, or 128 + the signal.
int shell_status(int wait_status);
// Waits for a child to end, and returns its shell_status.
Result<int> wait_for_child(pid_t child);

}  // namespace bobbin
