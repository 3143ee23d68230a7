#include "helper/shared/monitor.h"

#include <unistd.h>

#include "cgroups/parent.h"
#include "common/process.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {
namespace {

Result<> leave_root_for(const Context& helper, const Account& account) {
  TRY(check(setsid(), "setsid"));
  TRY(helper.callers_own.apply());
  TRY(forbid_new_privileges());
  return become(account);
}

}  // namespace

Result<Inheritance> inheritance_for(const Context& helper, const op::Launch& request,
                                    Namespaces* namespaces) {
  if (request.inherit_from == 0) return helper.callers_own;
  return context(Inheritance::of_process(request.inherit_from, helper.service.account.uid, namespaces),
                 "inherit from the caller");
}

Record record_of(const Context& helper, const op::Launch& request, const PermittedUser& user,
                 const Inheritance& inherited) {
  const Account& account = user.account();
  return {account.name,
          account.uid,
          account.gid,
          request.isolation,
          inherited.oom_score(),
          helper.cgroup_parent,
          request.borrowed_cgroups,
          request.directories,
          request.binds,
          request.work_dir,
          {},
          inherited.nice()};
}

Result<std::vector<cgroups::Cgroup>> prepare_cgroups(const Context& helper,
                                                     const cgroups::Placement& placement,
                                                     const cgroups::Allocation& allocation) {
  std::vector<cgroups::Cgroup> opened;
  for (const cgroups::Place& place : placement) {
    if (!place.borrowed)
      TRY(check(mkdirat(place.hierarchy->root.get(), place.path.c_str(), 0755), "make cgroup ",
                place.absolute()));
    opened.push_back(TRY(helper.open_cgroup(place)));
  }
  const cgroups::Events events = TRY(opened.front().events());
  if (events.frozen) TRY(cgroups::refuse_if_frozen(*placement.front().hierarchy, placement.front().path));
  if (events.populated)
    return fail("cgroup ", quote(placement.front().absolute()), " already holds processes");
  TRY(cgroups::apply_allocation(placement, allocation));
  return opened;
}

// cgroup.kill gives the monitor nothing that the service account could not ask for with op::Kill.
Result<> become_monitor(const Context& helper, const op::Launch& request, Call& call, const Monitored& job,
                        const cgroups::Cgroup& cgroup, const Fd& start_signal) {
  const Fd kill = TRY(cgroup.open("cgroup.kill", O_WRONLY));
  const Fd events = TRY(cgroup.open("cgroup.events", O_RDONLY));
  TRY(leave_root_for(helper, helper.service.account));
  call.answer(0);
  return execute(
      helper.programs.monitor,
      {"bobbin-monitor", request.id.str(), text(job.pid), text(job.uid), request.pid_file, job.engine_cgroups,
       text(job.restorer)},
      {},
      {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, call.descriptors[op::Launch::kStatusFile].get(),
       call.descriptors[op::Launch::kLifeline].get(), start_signal.get(), kill.get(), events.get()});
}

Result<> become_worker(const Context& helper, const Account& account, const Call& call) {
  if (call.descriptors.size() != op::StartWorker::kCount)
    return fail(Cause::kInvalid, "a worker needs ", int{op::StartWorker::kCount}, " descriptors");
  umask(027);
  return leave_root_for(helper, account);
}

}  // namespace bobbin::helper
