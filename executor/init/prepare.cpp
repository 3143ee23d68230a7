#include "executor/init/prepare.h"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/copy.h"
#include "common/labels.h"
#include "common/start_signal.h"
#include "executor/files/links.h"

namespace bobbin::init {
namespace {

// The setgid bit comes from the parent: a chmod by a user outside the group can only clear it.
Result<> make_directory(const PlannedPath& wanted) {
  const char* path = wanted.path.c_str();
  if (access(path, F_OK) == 0) return {};
  TRY(labels::make_yarn_directory(wanted.path, wanted.mode));
  return (wanted.mode & S_ISGID) != 0 ? Result<>() : check(chmod(path, wanted.mode), "chmod ", path);
}

// The source's offset is shared with the caller, and with any earlier attempt.
Result<> copy_file(const Fd& source, const PlannedPath& wanted) {
  const Fd copy = TRY(open_path(wanted.path, O_WRONLY | O_CREAT | O_EXCL, wanted.mode));
  lseek(source.get(), 0, SEEK_SET);
  return context(copy_contents(source.get(), copy.get()), "copy to ", wanted.path);
}

// The /dev/null that the init was given lies on a mount of the host, where CRIU cannot follow it.
Result<> reopen_null_input() {
  struct stat input {};
  if (fstat(STDIN_FILENO, &input) < 0 || !S_ISCHR(input.st_mode) || input.st_rdev != makedev(1, 3)) return {};
  auto null = open_path("/dev/null", O_RDONLY);
  if (failed_with(null, EPERM)) return {};  // a cgroup denies it the device
  return check(dup2(TRY(std::move(null)).get(), STDIN_FILENO), "redirect from /dev/null");
}

Result<> apply(const Affinity& affinity) {
  if (!affinity.cpus.empty()) {
    TRY(check(
        syscall(SYS_sched_setaffinity, 0, affinity.cpus.size() * sizeof(uint64_t), affinity.cpus.data()),
        "set the CPU affinity"));
  }
  if (affinity.numa_mode == 0) return {};
  return check(syscall(SYS_set_mempolicy, affinity.numa_mode, affinity.numa_nodes.data(),
                       affinity.numa_nodes.size() * 64 + 1),
               "set the NUMA policy");
}

Result<> make_links(const JobPlan& plan) {
  const Fd work_dir = TRY(open_path(plan.links_dir, kDirectory));
  for (const Link& link : plan.links) {
    if (!link.present.empty()) TRY(swap_link(work_dir, link));
    if (link.present.empty() && !TRY(add_link(work_dir, link)))
      return fail("link ", quote(link.name), ": the name is taken");
  }
  return {};
}

Result<> judge(Result<> done, const PlannedPath& step, int& status) {
  if (done || step.failure_status == 0) return {};
  status = step.failure_status;
  return done;
}

}  // namespace

Result<> make_directories(const JobPlan& plan, int& status) {
  umask(0);
  for (const PlannedPath& step : plan.directories) TRY(judge(make_directory(step), step, status));
  return {};
}

Result<> prepare(const JobPlan& plan, int first_file, int& status) {
  for (const PlannedPath& step : plan.files) TRY(judge(copy_file(Fd(first_file++), step), step, status));
  umask(027);
  TRY(check(chdir(plan.work_dir.c_str()), "enter the work directory ", plan.work_dir));
  if (!plan.links.empty()) TRY(judge(make_links(plan), {"", 0, kStatusNotPrepared}, status));
  TRY(reopen_null_input());
  return apply(plan.affinity);
}

}  // namespace bobbin::init
