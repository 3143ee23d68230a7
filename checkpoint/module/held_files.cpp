#include "checkpoint/module/held_files.h"

#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <climits>
#include <functional>
#include <map>

#include "common/directory.h"
#include "common/process.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {
namespace {

constexpr size_t kMaxProcFile = 32 << 20;
constexpr std::string_view kDeleted = " (deleted)";

struct Held {
  std::string path;  // inside the container
  int access = 0;
  Fd file;
};
using Visitor = std::function<Result<>(const Held&)>;

Result<std::vector<DirectoryEntry>> list(const Fd& process, const std::string& name) {
  return read_directory(TRY(open_beneath(process, name, kDirectory)));
}

// A descriptor on its way through a socket is in no table.
Result<> check_nothing_in_flight(const Fd& process, const std::string& number) {
  if (keyed_line(TRY(read_beneath(process, "fdinfo/" + number, kMaxProcFile)), "scm_fds:").value_or("0") ==
      "0")
    return {};
  return fail(Cause::kDenied, "a socket of the job's holds descriptors that it has yet to receive");
}

// A restored listener tells its callers that it is root, and anyone on the node can call an abstract one.
Result<> check_not_abstract_listener(pid_t pid, const std::string& number) {
  const Fd socket = TRY(copy_descriptor(TRY(open_pidfd(pid)), number));
  sockaddr_un name{};
  socklen_t size = sizeof name;
  int listens = 0;
  socklen_t int_size = sizeof listens;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&name), &size);
  getsockopt(socket.get(), SOL_SOCKET, SO_ACCEPTCONN, &listens, &int_size);
  if (name.sun_family != AF_UNIX || listens == 0 || name.sun_path[0] != '\0') return {};
  return fail(Cause::kDenied, "the job listens on an abstract Unix socket");
}

// The mode of a link in /proc says how the file was opened. Pipes, sockets and the like have no path.
Result<> visit_link(pid_t pid, const Fd& process, const std::string& link, const Visitor& visit) {
  std::array<char, PATH_MAX + 1> path{};
  struct stat status {};
  if (readlinkat(process.get(), link.c_str(), path.data(), PATH_MAX) < 0)
    return errno == ENOENT ? Result<>() : check(-1, "read the job's ", link);  // a zombie holds nothing
  if (link.starts_with("fd/") && std::string_view(path.data()).starts_with("socket:"))
    return check_nothing_in_flight(process, link.substr(3)).and_then([&] {
      return check_not_abstract_listener(pid, link.substr(3));
    });
  if (path[0] != '/') return {};
  TRY(check(fstatat(process.get(), link.c_str(), &status, AT_SYMLINK_NOFOLLOW), "stat ", link));
  const int access =
      ((status.st_mode & S_IRUSR) != 0 ? R_OK : 0) | ((status.st_mode & S_IWUSR) != 0 ? W_OK : 0);
  Fd file = TRY(own(openat(process.get(), link.c_str(), O_PATH | O_CLOEXEC), "open ", link));
  return visit({path.data(), contains(link, '/') ? access : X_OK, std::move(file)});
}

// Threads share their leader's files, or CRIU would not have dumped them.
Result<> visit_held_files(const std::vector<pid_t>& threads, const Visitor& visit) {
  for (const pid_t thread : threads) {
    const Fd process = TRY(open_path(text("/proc/", thread), kDirectory));
    if (keyed_line(TRY(read_beneath(process, "status", kMaxProcFile)), "Tgid:") != text(thread)) continue;
    for (const char* link : {"cwd", "root", "exe"}) TRY(visit_link(thread, process, link, visit));
    for (const char* table : {"fd", "map_files"}) {
      for (const DirectoryEntry& entry : TRY(list(process, table)))
        TRY(visit_link(thread, process, text(table, "/", entry.name), visit));
    }
  }
  return {};
}

bool is_same(const Result<struct stat>& one, const struct stat& other) {
  return one && one->st_dev == other.st_dev && one->st_ino == other.st_ino;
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
Result<> check_may_open(const Held& held, const Fd& root, uid_t user) {
  const struct stat status = TRY(held.file.status());
  if (!is_harmless_to_reopen(held, status))
    return fail(Cause::kDenied, "the job holds ", quote(held.path),
                ", which root must not open again for it");
  const open_how how{O_PATH | O_CLOEXEC | O_NOFOLLOW, 0, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  const Fd named(static_cast<int>(syscall(SYS_openat2, root.get(), held.path.c_str(), &how, sizeof how)));
  const bool reachable = is_same(named.status(), status) || held.path.ends_with(kDeleted);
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

// A library is mapped many times over, and is checked once.
Result<> check_held_files(const std::vector<pid_t>& threads, const Fd& root, const Account& user) {
  std::map<std::pair<std::string, int>, struct stat> passed;
  return visit_held_files(threads, [&](const Held& held) -> Result<> {
    struct stat& before = passed[{held.path, held.access}];
    if (is_same(held.file.status(), before) || is_crius_proc(held)) return {};
    before = TRY(held.file.status());
    return acting_as(user, [&] { return check_may_open(held, root, user.uid); });
  });
}

Result<> check_deleted_files(const std::vector<pid_t>& threads) {
  return visit_held_files(threads, [](const Held& held) -> Result<> {
    struct statvfs mount {};
    if (!held.path.ends_with(kDeleted)) return {};
    TRY(check(fstatvfs(held.file.get(), &mount), "statvfs"));
    if ((mount.f_flag & ST_RDONLY) == 0) return {};
    return fail("the job holds ", quote(held.path),
                ", a file of the system's that has since been replaced or removed");
  });
}

}  // namespace bobbin::helper
