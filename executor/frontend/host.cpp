#include "executor/frontend/host.h"

#include <mntent.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <memory>

#include "common/fd.h"

namespace bobbin::frontend {
namespace {

constexpr size_t kMaskWords = 128;  // the kernel has at most 8,192 processors, and fewer memory nodes

void drop_trailing_zeros(std::vector<uint64_t>& mask) {
  while (!mask.empty() && mask.back() == 0) mask.pop_back();
}

}  // namespace

void remark(std::string_view message) {
  (void)write_all(STDERR_FILENO, text("container-executor: ", printable(message), "\n"));
}

Result<std::string> real_path(const std::string& path) {
  std::array<char, PATH_MAX> real{};
  if (realpath(path.c_str(), real.data()) == nullptr) return fail_with_errno(errno, path);
  return real.data();
}

// Of two mounts on one place, the later covers the earlier.
Result<Mount> mount_of(const std::string& path) {
  const std::string real = TRY(real_path(path)) + "/";
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent("/proc/self/mounts", "re"), endmntent);
  if (!table) return fail_with_errno(errno, "read /proc/self/mounts");
  Mount found;
  while (const mntent* each = getmntent(table.get())) {
    const std::string place = each->mnt_dir;
    if (place.size() >= found.path.size() && (place == "/" || real.starts_with(place + "/")))
      found = {place, each->mnt_type, split(each->mnt_opts, ',')};
  }
  return found;
}

// A kernel without NUMA refuses the second call, and leaves the default.
Affinity own_affinity() {
  Affinity own{std::vector<uint64_t>(kMaskWords), 0, std::vector<uint64_t>(kMaskWords)};
  syscall(SYS_sched_getaffinity, 0, kMaskWords * sizeof(uint64_t), own.cpus.data());
  syscall(SYS_get_mempolicy, &own.numa_mode, own.numa_nodes.data(), kMaskWords * 64, nullptr, 0);
  drop_trailing_zeros(own.cpus);
  drop_trailing_zeros(own.numa_nodes);
  return own;
}

}  // namespace bobbin::frontend
