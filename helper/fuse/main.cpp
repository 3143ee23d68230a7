// Root's module that detaches a user's FUSE mount.
#include <sys/mount.h>

#include <algorithm>

#include "common/mount_table.h"
#include "helper/module/main.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {

// None of these calls asks the mount's server, which may be dead or hostile. While the descriptor is open, no
// other mount can get its id.
template <>
Result<> perform(const Context& /*helper*/, const op::Unmount& request, Call& /*call*/) {
  const Account user = TRY(PermittedUser::check(request.user)).account();
  const Fd top = TRY(acting_as(user, [&] { return open_path(request.path, O_PATH | O_NOFOLLOW); }));
  const std::string facts = TRY(read_path(text("/proc/self/fdinfo/", top.get()), 4096));
  const auto is_users = [&](const MountEntry& each) {
    return keyed_line(facts, "mnt_id:") == text(each.id) && each.is_fuse() &&
           contains(each.options, text("user_id=", user.uid));
  };
  if (std::ranges::none_of(TRY(read_mount_table()), is_users))
    return fail(Cause::kDenied, quote(request.path), " is not a FUSE mount of ", quote(user.name));
  return check(umount2(text("/proc/self/fd/", top.get()).c_str(), MNT_DETACH), "unmount ",
               quote(request.path));
}

}  // namespace bobbin::helper

namespace bobbin::helper::audit {

inline void add(Subject& subject, const op::Unmount& request) { subject.object = request.path; }

}  // namespace bobbin::helper::audit

int main(int count, char** arguments) {
  return bobbin::helper::run_module<bobbin::Module::kFuse>({arguments, arguments + count});
}
