#include "executor/confine/programs.h"

#include <sys/syscall.h>

#include "common/fd.h"
#include "executor/confine/calls.h"
#include "executor/confine/writes.h"

namespace bobbin::confine {
namespace {

constexpr Permit kAskIfAlive{SYS_kill, argument_is(1, 0)};

constexpr auto kDaemon =
    std::to_array<Permit>({SYS_bind, SYS_listen, SYS_accept4, SYS_inotify_init1, SYS_inotify_add_watch,
                           SYS_inotify_rm_watch, SYS_pidfd_open, SYS_pidfd_send_signal, kAskIfAlive});

constexpr auto kMonitor = std::to_array<Permit>({SYS_wait4, kAskIfAlive});

constexpr auto kPublishing = std::to_array<Permit>({
    SYS_openat2,
    SYS_unlinkat,
    SYS_renameat,
    SYS_renameat2,
#ifdef SYS_rename
    SYS_unlink,
    SYS_rename,
#endif
});

constexpr auto kMover = std::to_array<Permit>({SYS_ftruncate, SYS_fsync, SYS_sync});

}  // namespace

// It removes or sets aside the directories of containers that an earlier configuration placed.
Result<> as_daemon(std::vector<std::string> own, bool listens) {
  own.emplace_back("/dev/null");
  TRY(write_only({.beneath = std::move(own), .make_directories = true, .remove_directories = true}));
  return allow_only(
      {kOpening, kChangingFiles, kChangingModes, kLibraries, kDaemon, listens ? kInternet : Permits()});
}

Result<> as_monitor(const std::string& pid_file) {
  if (pid_file.empty()) return allow_only({kMonitor});
  TRY(write_only({{split_path(pid_file).parent}}));
  return allow_only({kMonitor, kPublishing});
}

// It is given its files, and a caller's connection, open.
Result<> as_mover(bool dials) {
  TRY(write_only({{"/dev/null"}}));
  return allow_only({kOpening, kLibraries, kMover, dials ? kInternet : Permits()});
}

}  // namespace bobbin::confine
