#include "helper/shared/seccomp.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/process.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {
namespace {

// The compiler keeps the uid 0, so that no other account can trace it and forge the filter.
Result<std::string> compile(const Config& config, const Fd& compiler) {
  const Fd input = TRY(make_memory_file(config.content()));
  TRY(check(lseek(input.get(), 0, SEEK_SET), "lseek"));
  const Fd output = TRY(make_memory_file());
  const pid_t child = fork();
  TRY(check(child, "fork"));
  if (child == 0) {
    if (forbid_new_privileges())
      (void)execute(compiler, {"bobbin-filter"}, {}, {input.get(), output.get(), STDERR_FILENO});
    _exit(1);
  }
  const int status = TRY(wait_for_child(child));
  std::string printed = TRY(read_from_start(output, BPF_MAXINSNS * sizeof(sock_filter)));
  if (status == 0) return printed;
  if (status == 1 && !printed.empty()) return fail(Cause::kConfiguration, printable(printed));
  return fail("bobbin-filter ended with status ", status);
}

}  // namespace

Result<> SyscallFilter::update(const Config& config, const Fd& compiler) {
  SyscallFilter wanted{config.list(kBobbinSection, kDenyKey), config.list(kBobbinSection, kAllowKey)};
  if (!program.empty() && wanted.denied == denied && wanted.allowed == allowed) return {};
  const std::string bytes = TRY(compile(config, compiler));
  wanted.program.assign(bytes.begin(), bytes.end());
  *this = std::move(wanted);
  return {};
}

// Without SPEC_ALLOW, kernels before 5.16 slow every filtered process with speculation barriers.
Result<> SyscallFilter::install() const {
  const sock_fprog filter{static_cast<uint16_t>(program.size() / sizeof(sock_filter)),
                          reinterpret_cast<sock_filter*>(const_cast<char*>(program.data()))};
  return check(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter),
               "install the seccomp filter");
}

}  // namespace bobbin::helper
