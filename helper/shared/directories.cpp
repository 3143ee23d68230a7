#include "helper/shared/directories.h"

#include <unistd.h>

#include "common/fd.h"
#include "common/labels.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {
namespace {

constexpr mode_t kAllowedBits = 02755;

// Runs as the service account, so it reaches and makes only what that account could by itself.
Result<Fd> make_as_service(const Account& service, const std::string& path) {
  const auto [above, name] = split_path(path);
  if (!path.starts_with('/') || name.empty() || name == "." || name == "..")
    return fail("not an absolute path to a new directory");
  const Fd parent = TRY(open_path(above, O_PATH | O_DIRECTORY));
  if (TRY(parent.status()).st_uid != service.uid) {
    return fail(printable(above), " does not belong to the service account: run `chown ", service.name, " ",
                printable(above), "`");
  }
  // Those in a NodeManager's usercache and in Bobbin's cache are a user's. The rest are named for their jobs.
  const bool is_jobs = split_path(above).name != "usercache" && labels::has_type(above, labels::kShared);
  TRY(labels::make_directory(parent.get(), name, 0700, is_jobs ? name : ""));
  return open_beneath(parent, name, O_PATH | O_DIRECTORY);
}

// The owner is judged on the open directory, because the service account can swap names at any time.
Result<> give(const Service& service, const Account& user, const GivenDirectory& wanted) {
  if ((wanted.mode & ~kAllowedBits) != 0) return fail("its mode must not go beyond 2755");
  const Fd found =
      TRY(acting_as(service.account, [&] { return make_as_service(service.account, wanted.path); }));
  const struct stat status = TRY(found.status());
  if (status.st_uid == user.uid && status.st_gid == service.shared_group &&
      (status.st_mode & ALLPERMS) == wanted.mode)
    return {};
  if (status.st_uid != user.uid && status.st_uid != service.account.uid)
    return fail("it already belongs to uid ", status.st_uid, "; remove it once that user's jobs have ended");
  const Fd directory = TRY(open_beneath(found, ".", kDirectory));
  TRY(check(fchown(directory.get(), user.uid, service.shared_group), "chown"));
  return check(fchmod(directory.get(), wanted.mode), "chmod");
}

}  // namespace

Result<> give_directories(const Service& service, const PermittedUser& user,
                          const std::vector<GivenDirectory>& directories) {
  for (const GivenDirectory& wanted : directories) {
    auto given = give(service, user.account(), wanted);
    if (wanted.required)
      TRY(blame(Cause::kDirectory, context(std::move(given), "make directory ", printable(wanted.path))));
  }
  return {};
}

}  // namespace bobbin::helper
