#include "helper/shared/namespaces.h"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>

namespace bobbin::helper {
namespace {

constexpr size_t kMaxStatusBytes = 1 << 20;

Result<bool> is_the_helpers(const Fd& space, std::string_view kind) {
  struct stat helpers {};
  TRY(check(stat(text("/proc/self/ns/", kind).c_str(), &helpers), "look at the helper's namespaces"));
  return TRY(space.status()).st_ino == helpers.st_ino;
}

Result<Fd> open_namespace(const Fd& process, std::string_view kind) {
  return own(openat(process.get(), text("ns/", kind).c_str(), O_RDONLY | O_CLOEXEC), "open ns/", kind);
}

// Whatever Bobbin or Docker starts among mounts of a user's choice has no_new_privs.
Result<> check_is_roots(const Fd& space, const Fd& process) {
  const Fd owner = TRY(own(ioctl(space.get(), NS_GET_USERNS), "ask who owns it"));
  if (!TRY(is_the_helpers(owner, "user")))
    return fail("it belongs to a user namespace, as with PrivateUsers=");
  if (!TRY(is_the_helpers(TRY(open_namespace(process, "pid")), "pid")))
    return fail("the caller is in a PID namespace of its own");
  if (keyed_line(TRY(read_beneath(process, "status", kMaxStatusBytes)), "NoNewPrivs:") != "0")
    return fail("the caller has no_new_privs, as with NoNewPrivileges=");
  return {};
}

}  // namespace

Result<Namespaces> Namespaces::of(const Fd& process) {
  Namespaces found;
  for (const auto& [kind, name] : {std::pair{"mnt", "mount"}, std::pair{"net", "network"}}) {
    Fd space = TRY(open_namespace(process, kind));
    if (TRY(is_the_helpers(space, kind))) continue;
    TRY(blame(Cause::kDenied, context(check_is_roots(space, process), "a job cannot join the NodeManager's ",
                                      name, " namespace")));
    found.differing_.push_back(std::move(space));
  }
  return found;
}

Result<> Namespaces::join() const {
  for (const Fd& space : differing_) TRY(check(setns(space.get(), 0), "join the NodeManager's namespaces"));
  return {};
}

}  // namespace bobbin::helper
