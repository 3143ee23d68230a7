#include "checkpoint/module/held_files.h"

#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <climits>
#include <map>

#include "common/directory.h"
#include "common/process.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {
namespace {

constexpr size_t kMaxProcFile = 32 << 20;
constexpr std::string_view kDeleted = " (deleted)";

Result<std::vector<DirectoryEntry>> list(const Fd& process, const std::string& name) {
  return read_directory(TRY(open_beneath(process, name, kDirectory)));
}

// A descriptor on its way through a socket is in no table.
Result<> check_nothing_in_flight(const Fd& socket) {
  if (keyed_line(TRY(read_path(text("/proc/self/fdinfo/", socket.get()), kMaxProcFile)), "scm_fds:")
          .value_or("0") == "0")
    return {};
  return fail(Cause::kDenied, "a socket of the job's holds descriptors that it has yet to receive");
}

// A restored listener tells its callers that it is root, and anyone on the node can call an abstract one.
Result<> check_not_abstract_listener(const Fd& socket) {
  sockaddr_un name{};
  socklen_t size = sizeof name;
  int listens = 0;
  socklen_t int_size = sizeof listens;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&name), &size);
  getsockopt(socket.get(), SOL_SOCKET, SO_ACCEPTCONN, &listens, &int_size);
  if (name.sun_family != AF_UNIX || listens == 0 || name.sun_path[0] != '\0') return {};
  return fail(Cause::kDenied, "the job listens on an abstract Unix socket");
}

bool is_same(const Result<struct stat>& one, const struct stat& other) {
  return one && one->st_dev == other.st_dev && one->st_ino == other.st_ino;
}

// A file that an earlier restore opened for writing is on a copy of its mount, and shows its path from there.
void correct_path(const Job& job, Held& held) {
  const auto status = held.file.status();
  if (!status || status->st_nlink == 0 || job.mount_of(held.file) != nullptr) return;
  for (const MountEntry& mount : job.mounts) {
    if (mount.path != "/" && is_same(job.find(mount.path + held.path).and_then(&Fd::status), *status))
      return void(held.path = mount.path + held.path);
  }
}

// Empty for a zombie, which holds nothing.
Result<std::string> target_of(const Fd& process, const std::string& link) {
  std::array<char, PATH_MAX + 1> path{};
  if (readlinkat(process.get(), link.c_str(), path.data(), PATH_MAX) < 0 && errno != ENOENT)
    return fail_with_errno(errno, "read the job's ", link);
  return path.data();
}

// Threads share their leader's files, or CRIU would not dump them.
Result<> visit_processes(const Job& job, const std::function<Result<>(pid_t, const Fd&)>& visit) {
  for (const pid_t thread : job.threads) {
    const Fd process = TRY(open_path(text("/proc/", thread), kDirectory));
    if (keyed_line(TRY(read_beneath(process, "status", kMaxProcFile)), "Tgid:") != text(thread)) continue;
    if (auto seen = visit(thread, process); !seen) return context(std::move(seen), name_process(thread));
  }
  return {};
}

// The mode of a link in /proc says how the file was opened. Pipes, sockets and the like have no path.
Result<> visit_link(const Job& job, const Fd& process, const std::string& link, const Visitor& visit) {
  const std::string path = TRY(target_of(process, link));
  if (!path.starts_with('/')) return {};
  struct stat status {};
  TRY(check(fstatat(process.get(), link.c_str(), &status, AT_SYMLINK_NOFOLLOW), "stat ", link));
  const int access =
      ((status.st_mode & S_IRUSR) != 0 ? R_OK : 0) | ((status.st_mode & S_IWUSR) != 0 ? W_OK : 0);
  Held held{path, contains(link, '/') ? access : X_OK,
            TRY(own(openat(process.get(), link.c_str(), O_PATH | O_CLOEXEC), "open ", link))};
  correct_path(job, held);
  return visit(held);
}

// Until its last step CRIU has a handle on a /proc of the job's PID namespace, which is mounted nowhere.
bool is_crius_proc(const Held& held) {
  struct statfs mount {};
  return held.path == "/" && held.access == 0 && fstatfs(held.file.get(), &mount) == 0 &&
         mount.f_type == PROC_SUPER_MAGIC;
}

// What many of the kernel's own files show depends on who opened them, which for a restored job is root.
// These show everyone the same.
bool is_harmless_to_reopen(const Held& held, const struct stat& status) {
  constexpr auto kInProc = std::to_array<std::string_view>({"cgroup", "cpuinfo", "dev", "diskstats", "limits",
                                                            "loadavg", "meminfo", "mountinfo", "mounts",
                                                            "stat", "statm", "status", "uptime", "vmstat"});
  struct statfs mount {};
  if (fstatfs(held.file.get(), &mount) < 0) return false;
  if (mount.f_type != PROC_SUPER_MAGIC && mount.f_type != SYSFS_MAGIC) return true;
  if ((status.st_mode & S_IROTH) == 0 || (held.access & W_OK) != 0) return false;
  if (S_ISDIR(status.st_mode)) return true;
  return mount.f_type == SYSFS_MAGIC ? held.path.starts_with("/sys/devices/system/cpu/")
                                     : contains(kInProc, split_path(held.path).name);
}

// Runs as the user, who could give themselves any right to a file of their own.
Result<> check_may_open(const Job& job, const Held& held, uid_t user) {
  const struct stat status = TRY(held.file.status());
  if (!is_harmless_to_reopen(held, status))
    return fail(Cause::kDenied, "the job holds ", quote(held.path),
                ", which root must not open again for it");
  const bool reachable = has_its_name(job, held) || held.path.ends_with(kDeleted);
  if (reachable && (status.st_uid == user || syscall(SYS_faccessat2, held.file.get(), "", held.access,
                                                     AT_EMPTY_PATH | AT_EACCESS) == 0))
    return {};
  return fail(Cause::kDenied, "the job would hold ", quote(held.path), ", which its user may not open");
}

}  // namespace

Result<Fd> copy_descriptor(const Fd& process, const std::string& number) {
  return own(syscall(SYS_pidfd_getfd, process.get(), parse_number<int>(number).value_or(-1), 0),
             "reach descriptor ", number);
}

Result<std::vector<pid_t>> threads_from(pid_t init) {
  std::vector<pid_t> threads;
  for (std::vector<std::string> left = {text(init)}; !left.empty();) {
    const Fd process = TRY(open_path("/proc/" + left.back(), kDirectory));
    left.pop_back();
    for (const DirectoryEntry& thread : TRY(list(process, "task"))) {
      threads.push_back(parse_number<pid_t>(thread.name).value_or(0));
      for (auto& child :
           split(TRY(read_beneath(process, text("task/", thread.name, "/children"), kMaxProcFile)), ' '))
        left.push_back(std::move(child));
    }
  }
  return threads;
}

Result<Job> Job::of(pid_t init, const Fd& root) {
  return Job{TRY(threads_from(init)), TRY(read_mount_table(text("/proc/", init, "/mountinfo"))),
             TRY(root.duplicate())};
}

Result<Fd> Job::find(const std::string& path) const {
  const open_how how{O_PATH | O_CLOEXEC | O_NOFOLLOW, 0, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  return own(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how), "open ", printable(path));
}

int mount_id_of(const Fd& file) {
  struct statx status {};
  statx(file.get(), "", AT_EMPTY_PATH, STATX_MNT_ID, &status);
  return static_cast<int>(status.stx_mnt_id);
}

const MountEntry* Job::mount_of(const Fd& file) const {
  const auto found = std::ranges::find(mounts, mount_id_of(file), &MountEntry::id);
  return found == mounts.end() ? nullptr : &*found;
}

bool has_its_name(const Job& job, const Held& held) {
  const auto status = held.file.status();
  return status && is_same(job.find(held.path).and_then(&Fd::status), *status);
}

Result<> visit_held_files(const Job& job, const Visitor& visit) {
  return visit_processes(job, [&](pid_t /*pid*/, const Fd& process) -> Result<> {
    for (const char* link : {"cwd", "root", "exe"}) TRY(visit_link(job, process, link, visit));
    for (const char* table : {"fd", "map_files"}) {
      for (const DirectoryEntry& entry : TRY(list(process, table)))
        TRY(visit_link(job, process, text(table, "/", entry.name), visit));
    }
    return {};
  });
}

Result<> visit_sockets(const Job& job, const Visitor& visit) {
  return visit_processes(job, [&](pid_t pid, const Fd& process) -> Result<> {
    for (const DirectoryEntry& entry : TRY(list(process, "fd"))) {
      const std::string name = TRY(target_of(process, "fd/" + entry.name));
      if (name.starts_with("socket:"))
        TRY(visit({name, 0, TRY(copy_descriptor(TRY(open_pidfd(pid)), entry.name)), pid}));
    }
    return {};
  });
}

// A library is mapped many times over, and is checked once.
Result<> check_held_files(const Job& job, const Account& user) {
  std::map<std::pair<std::string, int>, struct stat> passed;
  TRY(visit_sockets(job, [](const Held& socket) {
    return check_nothing_in_flight(socket.file).and_then([&] {
      return check_not_abstract_listener(socket.file);
    });
  }));
  return visit_held_files(job, [&](const Held& held) -> Result<> {
    struct stat& before = passed[{held.path, held.access}];
    if (is_same(held.file.status(), before) || is_crius_proc(held)) return {};
    before = TRY(held.file.status());
    return acting_as(user, [&] { return check_may_open(job, held, user.uid); });
  });
}

std::string name_process(pid_t process) {
  const std::string status = read_path(text("/proc/", process, "/status"), kMaxProcFile).value_or("");
  const std::string_view pids = keyed_line(status, "NSpid:").value_or("");
  return text("its process ", quote(keyed_line(status, "Name:").value_or("")), " (pid ",
              pids.substr(pids.rfind('\t') + 1), ")");
}

}  // namespace bobbin::helper
