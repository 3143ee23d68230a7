#include "helper/module/first_process.h"

#include <algorithm>

#include "common/process.h"

namespace bobbin::helper {
namespace {

using Words = std::vector<std::string>;

constexpr size_t kMaxStatusBytes = 1 << 20;

Words words_of(const std::string& status, std::string_view key) {
  std::string line(keyed_line(status, key).value_or(""));
  std::replace(line.begin(), line.end(), '\t', ' ');
  return split(line, ' ');
}

ino_t inode_at(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

// A NodeManager's cgroup holds whatever the service account has put there. Only a launch makes a process like
// this.
Result<FirstProcess> as_first(pid_t pid, uid_t uid) {
  FirstProcess first{pid, TRY(open_pidfd(pid))};
  const std::string process = text("/proc/", pid);
  const std::string status = TRY(read_path(process + "/status", kMaxStatusBytes));
  const Words pids = words_of(status, "NSpid:");
  if (pids.size() != 2 || pids[1] != "1" || words_of(status, "Uid:") != Words(4, text(uid)) ||
      words_of(status, "NoNewPrivs:") != Words{"1"} ||
      inode_at(process + "/ns/user") != inode_at("/proc/self/ns/user"))
    return fail("not an init");
  for (const char* key : {"Gid:", "Groups:"}) {
    for (const auto& group : words_of(status, key))
      first.groups.push_back(parse_number<uint32_t>(group).value_or(0));
  }
  return first;
}

}  // namespace

Result<FirstProcess> find_first_process(const cgroups::Cgroup& cgroup, uid_t uid) {
  for (const pid_t pid : TRY(cgroup.processes())) {
    if (auto first = as_first(pid, uid)) return first;
  }
  return fail(Cause::kState, "the container has no init");
}

}  // namespace bobbin::helper
