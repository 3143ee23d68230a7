#include "helper/monitor.h"

#include <unistd.h>

#include "common/process.h"
#include "helper/privilege.h"

namespace bobbin::helper {

Result<Inheritance> inheritance_for(const Context& helper, const op::Launch& request) {
  if (request.inherit_from == 0) return helper.callers_own;
  return context(Inheritance::of_process(request.inherit_from, helper.service.account.uid),
                 "read the caller's limits");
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
          request.work_dir};
}

// cgroup.kill gives the monitor nothing that the service account could not ask for with op::Kill.
Result<> become_monitor(const Context& helper, const op::Launch& request, Call& call, const Monitored& job,
                        const cgroups::Cgroup& cgroup, const Fd& start_signal) {
  const Fd kill = TRY(cgroup.open("cgroup.kill", O_WRONLY));
  const Fd events = TRY(cgroup.open("cgroup.events", O_RDONLY));
  TRY(check(setsid(), "setsid"));
  TRY(helper.callers_own.apply());
  TRY(forbid_new_privileges());
  TRY(become(helper.service.account));
  call.answer(0);
  return execute(
      helper.programs.monitor,
      {"bobbin-monitor", request.id.str(), text(job.pid), text(job.uid), request.pid_file,
       job.engine_cgroups},
      {},
      {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, call.descriptors[op::Launch::kStatusFile].get(),
       call.descriptors[op::Launch::kLifeline].get(), start_signal.get(), kill.get(), events.get()});
}

}  // namespace bobbin::helper
