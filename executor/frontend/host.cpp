#include "executor/frontend/host.h"

#include <mntent.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <memory>

#include "common/fd.h"
#include "executor/client/configuration.h"

#include "common/paths.h"
#include "common/process.h"

namespace bobbin::frontend {
namespace {

constexpr size_t kMaskWords = 128;  // the kernel has at most 8,192 processors, and fewer memory nodes

void drop_trailing_zeros(std::vector<uint64_t>& mask) {
  while (!mask.empty() && mask.back() == 0) mask.pop_back();
}

Result<std::vector<Mount>> read_mounts() {
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent("/proc/self/mounts", "re"), endmntent);
  if (!table) return fail_with_errno(errno, "read /proc/self/mounts");
  std::vector<Mount> mounts;
  while (const mntent* each = getmntent(table.get()))
    mounts.push_back({each->mnt_dir, each->mnt_type, split(each->mnt_opts, ',')});
  return mounts;
}

// Of two mounts on one place, the later covers the earlier.
Mount holder_of(const std::string& real, const std::vector<Mount>& mounts) {
  Mount found;
  for (const Mount& each : mounts) {
    const bool holds = each.path == "/" || (real + "/").starts_with(each.path + "/");
    if (holds && each.path.size() >= found.path.size()) found = each;
  }
  return found;
}

bool same_file(const std::string& one, const std::string& other) {
  struct stat a {};
  struct stat b {};
  return stat(one.c_str(), &a) == 0 && stat(other.c_str(), &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

std::string first_spelling(const std::string& real, const std::vector<Mount>& mounts) {
  const std::string beneath = real.substr(holder_of(real, mounts).path.size());
  for (const Mount& each : mounts) {
    if (each.type.starts_with("cgroup") && same_file(each.path + beneath, real)) return each.path + beneath;
  }
  return real;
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

Result<Mount> mount_of(const std::string& path) {
  return holder_of(TRY(real_path(path)), TRY(read_mounts()));
}

Result<Words> cgroups_named(const std::string& path) {
  Words found;
  for (const Mount& each : TRY(read_mounts())) {
    struct stat status {};
    const std::string directory = text(each.path, "/", join(path_names(path), "/"));
    if (each.type.starts_with("cgroup") && stat(directory.c_str(), &status) == 0 &&
        status.st_uid == geteuid())
      found.push_back(directory);
  }
  return found;
}

Result<std::string> usual_cgroup_path(const std::string& container) {
  return text("/", TRY(TRY(client::read_config()).yarn_hierarchy()).value_or("hadoop-yarn"), "/", container);
}

Result<std::string> ask_admin(Words arguments, std::string_view input) {
  constexpr size_t kMaxAnswerBytes = 1 << 20;
  const Fd program = TRY(open_path(paths::internal_program("bobbin-admin"), O_PATH));
  const Fd given = TRY(make_memory_file(input));
  TRY(check(lseek(given.get(), 0, SEEK_SET), "lseek"));
  FdPair answer = TRY(make_pipe());
  arguments.insert(arguments.begin(), "bobbin-admin");
  const pid_t child = fork();
  TRY(check(child, "fork"));
  if (child == 0) {
    (void)execute(program, arguments, {}, {given.get(), answer.second.get(), STDERR_FILENO});
    _exit(kBobbinFailed);
  }
  answer.second.close();
  auto said = read_all(answer.first, kMaxAnswerBytes);
  (void)wait_for_child(child);
  if (said && said->empty()) return fail("bobbin-admin ", arguments.at(1), " has failed");
  return said;
}

Result<Words> first_spellings(const Words& cgroups) {
  Words spelt;
  const auto mounts = cgroups.empty() ? std::vector<Mount>() : TRY(read_mounts());
  for (const auto& each : cgroups) spelt.push_back(first_spelling(TRY(real_path(each)), mounts));
  return spelt;
}

std::optional<std::string> own_cpu_cgroup() {
  const auto mounts = read_mounts().value_or(std::vector<Mount>());
  const auto cpu = std::ranges::find_if(
      mounts, [](const Mount& each) { return each.type == "cgroup" && contains(each.options, "cpu"); });
  for (const std::string& line : split(read_path("/proc/self/cgroup", 1 << 20).value_or(""), '\n')) {
    const Words parts = split(line, ':');
    if (cpu == mounts.end() || parts.size() != 3 || !contains(split(parts[1], ','), "cpu")) continue;
    struct stat status {};
    if (stat(text(cpu->path, parts[2], "/notify_on_release").c_str(), &status) == 0 &&
        status.st_uid == geteuid())
      return cpu->path + parts[2];
  }
  return std::nullopt;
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
