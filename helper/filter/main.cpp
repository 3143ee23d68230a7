// bobbin-filter compiles the containers' system-call filter, for the configuration on its standard input. It
// prints the program, or else what is wrong. The helper runs it with no capability.

#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <memory>

#include "common/config.h"
#include "common/fd.h"
#include "helper/shared/seccomp.h"

namespace bobbin::helper {
namespace {

// Ways to administer the host or to leave the namespaces. What debuggers, profilers, NUMA libraries, MPI
// and Kerberos use (ptrace, perf_event_open, mbind, process_vm_readv, keyctl) stays open.
constexpr std::array kForbidden = {"acct",
                                   "bpf",
                                   "chroot",
                                   "clock_settime",
                                   "delete_module",
                                   "finit_module",
                                   "fsconfig",
                                   "fsmount",
                                   "fsopen",
                                   "fspick",
                                   "init_module",
                                   "ioperm",
                                   "iopl",
                                   "kexec_file_load",
                                   "kexec_load",
                                   "mount",
                                   "mount_setattr",
                                   "move_mount",
                                   "open_by_handle_at",
                                   "open_tree",
                                   "pivot_root",
                                   "reboot",
                                   "setdomainname",
                                   "sethostname",
                                   "setns",
                                   "settimeofday",
                                   "swapoff",
                                   "swapon",
                                   "syslog",
                                   "umount",
                                   "umount2",
                                   "userfaultfd",
                                   "vhangup"};

// A filter cannot see into these, and their callers fall back to older calls when the kernel seems to lack
// them.
constexpr std::array kHidden = {"clone3", "io_uring_enter", "io_uring_register", "io_uring_setup"};

constexpr uint32_t kBinaryTree = 2;
using Names = std::vector<std::string>;

Result<> checked(int returned, std::string_view action) {
  if (returned < 0) return fail_with_errno(-returned, "build the seccomp filter: ", action);
  return {};
}

Result<> add_rules(scmp_filter_ctx filter, const Names& denied, const Names& allowed) {
  auto deny = [&](const char* name, int number, std::initializer_list<scmp_arg_cmp> when = {}) {
    if (contains(allowed, name)) return Result<>();
    return checked(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(number), seccomp_syscall_resolve_name(name),
                                          when.size(), when.begin()),
                   name);
  };
  for (const char* name : kForbidden) TRY(deny(name, EPERM));
  for (const char* name : kHidden) TRY(deny(name, ENOSYS));
  // A user namespace would give the job every capability within it.
  for (const char* name : {"clone", "unshare"})
    TRY(deny(name, EPERM, {{0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER}}));
  // A job in the foreground holds the operator's terminal, and must not type into it.
  for (const scmp_datum_t request : {TIOCSTI, TIOCLINUX})
    TRY(deny("ioctl", EPERM, {{1, SCMP_CMP_MASKED_EQ, 0xffffffff, request}}));
  for (const std::string& name : denied) {
    if (!contains(kHidden, name)) TRY(deny(name.c_str(), EPERM));
  }
  return {};
}

Result<> check_names(const Config& config, std::string_view key, std::string_view other_key) {
  for (const std::string& name : config.list(kBobbinSection, key)) {
    if (seccomp_syscall_resolve_name(name.c_str()) == __NR_SCMP_ERROR)
      return config.reject(kBobbinSection, key,
                           text("a list of system calls, and libseccomp knows none called ", quote(name)));
    if (contains(config.list(kBobbinSection, other_key), name))
      return config.reject(kBobbinSection, key, text("without ", name, ", which is in ", other_key));
  }
  return {};
}

// 32-bit programs run under the same rules.
Result<> add_compatible_architecture(scmp_filter_ctx filter) {
  if (seccomp_arch_native() == SCMP_ARCH_X86_64)
    return checked(seccomp_arch_add(filter, SCMP_ARCH_X86), "x86");
  if (seccomp_arch_native() == SCMP_ARCH_AARCH64)
    return checked(seccomp_arch_add(filter, SCMP_ARCH_ARM), "arm");
  return {};
}

Result<> compile() {
  const Config config = TRY(Config::parse(TRY(read_all(Fd(STDIN_FILENO), kMaxConfigBytes))));
  TRY(check_names(config, kDenyKey, kAllowKey));
  TRY(check_names(config, kAllowKey, kDenyKey));
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ALLOW),
                                                                 seccomp_release);
  if (!filter) return fail("build the seccomp filter: libseccomp did not start");
  TRY(checked(seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_OPTIMIZE, kBinaryTree), "optimize"));
  TRY(add_compatible_architecture(filter.get()));
  TRY(add_rules(filter.get(), config.list(kBobbinSection, kDenyKey), config.list(kBobbinSection, kAllowKey)));
  return checked(seccomp_export_bpf(filter.get(), STDOUT_FILENO), "export");
}

}  // namespace
}  // namespace bobbin::helper

int main() {
  const auto compiled = bobbin::helper::compile();
  if (!compiled) (void)bobbin::write_all(STDOUT_FILENO, compiled.error().message);
  return compiled ? 0 : 1;
}
