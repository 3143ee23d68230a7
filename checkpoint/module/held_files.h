// What a job's processes hold. They must be standing still.
#pragma once

#include "helper/shared/inheritance.h"
#include "helper/shared/users.h"

namespace bobbin::helper {

// The threads of `init` and of all its descendants. A cgroup's list could be changed from outside.
Result<std::vector<pid_t>> threads_from(pid_t init);

// Fails unless the user may open every file that is open, mapped, executed or a directory of one of them.
Result<> check_held_files(const std::vector<pid_t>& threads, const Fd& root, const Account& user);

// CRIU makes a deleted file anew, as root, even on a mount that is read-only.
Result<> check_deleted_files(const std::vector<pid_t>& threads);

// Another process's descriptor, by its pidfd and the name in its /proc/PID/fd.
Result<Fd> copy_descriptor(const Fd& process, const std::string& number);

}  // namespace bobbin::helper
