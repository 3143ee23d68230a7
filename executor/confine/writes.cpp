#include "executor/confine/writes.h"

#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"

namespace bobbin::confine {
namespace {

constexpr uint64_t kRefer = 1 << 13;  // LANDLOCK_ACCESS_FS_REFER, which is newer than Linux 5.14's headers

constexpr long kVersionWithRefer = 2;
constexpr long kVersionWithTruncate = 3;
constexpr uint64_t kTruncate = 1ULL << 14;  // newer than Debian 12's headers
constexpr uint64_t kOfFiles = LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncate;

// An outer filter, such as an old container engine's, answers EPERM to a call that it does not know.
Result<long> landlock_version() {
  const long version = syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (version < 0 && (errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM)) return 0;
  return check(version, "ask for Landlock's version").map([&] { return version; });
}

uint64_t restricted_by(const Writes& allowed, long version) {
  return LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SYM |
         LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_CHAR |
         LANDLOCK_ACCESS_FS_MAKE_BLOCK | (version >= kVersionWithTruncate ? kTruncate : 0) |
         (allowed.hard_links ? kRefer : 0) | (allowed.make_directories ? 0 : LANDLOCK_ACCESS_FS_MAKE_DIR) |
         (allowed.remove_directories ? 0 : LANDLOCK_ACCESS_FS_REMOVE_DIR) |
         (allowed.remove_files ? 0 : LANDLOCK_ACCESS_FS_REMOVE_FILE);
}

// What cannot be reached now needs no rule: the work will fail there, and say why.
Result<> permit(const Fd& rules, const std::string& path, uint64_t rights) {
  auto place = open_path(path, O_PATH);
  if (const std::string above = split_path(path).parent; failed_with(place, ENOENT) && above != path)
    return permit(rules, above, rights);
  if (failed_with(place, EACCES) || failed_with(place, ENOTDIR) || failed_with(place, ELOOP)) return {};
  const Fd opened = TRY(std::move(place));
  const landlock_path_beneath_attr rule{S_ISDIR(TRY(opened.status()).st_mode) ? rights : rights & kOfFiles,
                                        opened.get()};
  return check(syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0),
               "make a Landlock rule for ", printable(path));
}

}  // namespace

Result<> write_only(const Writes& allowed) {
  const long version = TRY(landlock_version());
  if (version < (allowed.hard_links ? kVersionWithRefer : 1)) return {};
  const landlock_ruleset_attr kinds{.handled_access_fs = restricted_by(allowed, version)};
  const Fd rules =
      TRY(own(syscall(SYS_landlock_create_ruleset, &kinds, sizeof kinds, 0), "make Landlock rules"));
  for (const std::string& path : allowed.beneath) {
    if (!path.empty()) TRY(permit(rules, path, kinds.handled_access_fs));
  }
  TRY(check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs"));
  return check(syscall(SYS_landlock_restrict_self, rules.get(), 0), "apply Landlock rules");
}

}  // namespace bobbin::confine
