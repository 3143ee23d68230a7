#include "helper/entry.h"

#include <grp.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "common/paths.h"
#include "common/process.h"
#include "helper/shared/audit_files.h"
#include "helper/shared/call.h"

namespace bobbin::helper {
namespace {

// The caller must not be able to choose where root crashes, or which of its lines go unwritten. Root can
// raise a hard limit only on a host that lets it have CAP_SYS_RESOURCE.
Result<> require_limit(int resource, const char* option, rlim_t least, rlim_t wanted) {
  rlimit limit{};
  TRY(check(getrlimit(resource, &limit), "getrlimit"));
  const rlimit raised{std::max(limit.rlim_cur, wanted), std::max(limit.rlim_max, wanted)};
  if (setrlimit(resource, &raised) == 0) return {};
  if (limit.rlim_max < least)
    return fail(Cause::kDenied, "the daemon's hard limit `ulimit ", option,
                "` is too low for the helper: raise it");
  limit.rlim_cur = limit.rlim_max;
  return check(setrlimit(resource, &limit), "setrlimit");
}

// A limit that is still too low makes a checked call fail. Root's memory is never dumped.
Result<> lift_limits() {
  for (const int resource : {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NOFILE, RLIMIT_CORE}) {
    rlimit limit{};
    TRY(check(getrlimit(resource, &limit), "getrlimit"));
    limit.rlim_cur = resource == RLIMIT_CORE ? 0 : limit.rlim_max;
    TRY(check(setrlimit(resource, &limit), "setrlimit"));
  }
  TRY(require_limit(RLIMIT_FSIZE, "-f", kLeastFileLimit, RLIM_INFINITY));
  TRY(require_limit(RLIMIT_NOFILE, "-n", 64, 1024));
  return require_limit(RLIMIT_STACK, "-s", 1 << 20, 8 << 20);
}

}  // namespace

Result<Fd> reset_process() {
  TRY(check(close_range(3, ~0U, 0), "close inherited descriptors"));
  TRY(check(clearenv() == 0 ? 0 : -1, "clear the environment"));
  reset_signals();
  umask(0);  // every mode is given in full where a file is made
  TRY(check(personality(PER_LINUX), "reset the personality"));
  TRY(check(chdir("/"), "change to /"));
  Fd channel = TRY(own(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3), "take the channel"));
  TRY(context(check_socket_leads_to(channel, getuid()), "standard input"));
  const Fd null = TRY(open_path("/dev/null", O_RDWR));
  for (int standard = 0; standard < 3; ++standard) TRY(check(dup2(null.get(), standard), "dup2"));
  return channel;
}

Result<> become_wholly_root() {
  if (geteuid() != 0) {
    return fail(Cause::kDenied, paths::internal_program("bobbin-helper"),
                " did not start as root: it is not setuid, is on a nosuid mount, "
                "or was started under no_new_privs; run `bobbin doctor`");
  }
  TRY(check(setresuid(0, 0, 0), "become root"));
  TRY(check(setresgid(0, 0, 0), "become group root"));
  TRY(check(setgroups(0, nullptr), "leave the caller's groups"));
  setsid();  // fails only for a process that already leads its own group
  return lift_limits();
}

}  // namespace bobbin::helper
