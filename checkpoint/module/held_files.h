// What a job's processes hold. They must be standing still.
#pragma once

#include <functional>

#include "common/mount_table.h"
#include "helper/shared/inheritance.h"
#include "helper/shared/users.h"

namespace bobbin::helper {

// The threads of `init` and of all its descendants. A cgroup's list could be changed from outside.
Result<std::vector<pid_t>> threads_from(pid_t init);

// A job, as seen from outside.
struct Job {
  std::vector<pid_t> threads;
  std::vector<MountEntry> mounts;
  Fd root;

  static Result<Job> of(pid_t init, const Fd& root);
  // With O_PATH, and following no link at the end.
  Result<Fd> find(const std::string& path) const;
  // Nothing if the file is on a mount that the job does not see.
  const MountEntry* mount_of(const Fd& file) const;
};

// A file that is open, mapped, executed or a directory of a process; or a socket.
struct Held {
  std::string path;  // inside the container
  int access = 0;
  Fd file;            // with O_PATH, unless it is a socket
  pid_t process = 0;  // of a socket
};
using Visitor = std::function<Result<>(const Held&)>;
// A failure names the process.
Result<> visit_held_files(const Job& job, const Visitor& visit);
Result<> visit_sockets(const Job& job, const Visitor& visit);

// Whether its path still leads to it.
bool has_its_name(const Job& job, const Held& held);
int mount_id_of(const Fd& file);

// Fails unless the user may open every file that is held, and gains nothing if root does so for them.
Result<> check_held_files(const Job& job, const Account& user);

// Such as "'xz' (pid 7)", with the pid that the job knows.
std::string name_process(pid_t process);

// Another process's descriptor, by its pidfd and the name in its /proc/PID/fd.
Result<Fd> copy_descriptor(const Fd& process, const std::string& number);

}  // namespace bobbin::helper
