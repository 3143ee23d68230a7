#include "helper/shared/privilege.h"

#include <grp.h>
#include <linux/keyctl.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "helper/shared/audit.h"

namespace bobbin::helper {
namespace {

// The kernel has each set in two halves.
using Sets = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;

Result<Capabilities> held(uint32_t __user_cap_data_struct::*set) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  Sets sets{};
  TRY(check(syscall(SYS_capget, &header, sets.data()), "read the helper's capabilities"));
  return Capabilities{sets[1].*set} << 32 | sets[0].*set;
}

// libcap counts too few if one of its probes fails, so only the kernel's EINVAL marks the end.
bool is_known_capability(cap_value_t number) {
  return number < cap_max_bits() || prctl(PR_CAPBSET_READ, number, 0, 0, 0) >= 0 || errno != EINVAL;
}

Result<> verify_dropped(const Account& account, uid_t real) {
  std::array<uid_t, 3> uids{};
  std::array<gid_t, 3> gids{};
  TRY(check(getresuid(uids.data(), &uids[1], &uids[2]), "getresuid"));
  TRY(check(getresgid(gids.data(), &gids[1], &gids[2]), "getresgid"));
  const bool exact = uids == std::array{real, account.uid, real} &&
                     gids == std::array{account.gid, account.gid, account.gid};
  if (!exact || setuid(0) == 0) return fail("root could be regained after becoming ", quote(account.name));
  return {};
}

}  // namespace

Result<> leave_session_keyring() {
  if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr) >= 0 || errno == ENOSYS || errno == EPERM)
    return {};
  return fail_with_errno(errno, "leave the session keyring");
}

Result<> become(const Account& account) { return become_shielded(account, account); }

Result<> become_shielded(const Account& account, const Account& shield) {
  audit::leave_root();
  TRY(leave_session_keyring());
  TRY(check(setgroups(account.groups.size(), account.groups.data()), "set the groups of ", account.name));
  TRY(check(setresgid(account.gid, account.gid, account.gid), "become group ", account.gid));
  TRY(check(setresuid(shield.uid, account.uid, shield.uid), "become user ", account.name));
  TRY(keep_capabilities(0, 0));
  return verify_dropped(account, shield.uid);
}

Result<> keep_capabilities(Capabilities wanted, Capabilities effective) {
  const Capabilities kept = wanted & TRY(held(&__user_cap_data_struct::permitted));
  auto half = [&](Capabilities set, int shift) { return static_cast<uint32_t>((set & kept) >> shift); };
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const Sets sets{{{half(effective, 0), half(kept, 0), 0}, {half(effective, 32), half(kept, 32), 0}}};
  TRY(check(syscall(SYS_capset, &header, sets.data()), "give up capabilities"));
  if (TRY(held(&__user_cap_data_struct::permitted)) == kept) return {};
  return fail("capabilities remain after they were given up");
}

Result<> bound_capabilities(Capabilities kept) {
  for (cap_value_t each = 0; is_known_capability(each); ++each) {
    if ((kept >> each & 1) == 0) TRY(check(cap_drop_bound(each), "drop capability ", each));
  }
  return {};
}

Result<> forbid_new_privileges() {
  TRY(bound_capabilities(0));
  return check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
}

// The real and saved uids stay root's, so the account can neither signal nor trace this process meanwhile.
Result<> borrow_identity(const Account& account) {
  TRY(check(setgroups(account.groups.size(), account.groups.data()), "set the groups of ", account.name));
  TRY(check(setegid(account.gid), "act as group ", account.gid));
  TRY(check(seteuid(account.uid), "act as user ", account.name));
  if (geteuid() != account.uid || TRY(held(&__user_cap_data_struct::effective)) != 0)
    return fail("root's rights remain while acting as ", quote(account.name));
  return {};
}

void return_to_root() {
  if (seteuid(0) != 0 || setegid(0) != 0 || setgroups(0, nullptr) != 0) std::abort();
}

}  // namespace bobbin::helper
