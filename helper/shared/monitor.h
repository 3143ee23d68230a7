// What every kind of launch does at its start and at its end, and the start of a worker.
#pragma once

#include "cgroups/limits.h"
#include "helper/shared/perform.h"

namespace bobbin::helper {

Result<Inheritance> inheritance_for(const Context& helper, const op::Launch& request,
                                    Namespaces* namespaces = nullptr);
Record record_of(const Context& helper, const op::Launch& request, const PermittedUser& user,
                 const Inheritance& inherited);

// Makes or borrows the cgroups, and sets their limits. The v2 one comes first.
Result<std::vector<cgroups::Cgroup>> prepare_cgroups(const Context& helper,
                                                     const cgroups::Placement& placement,
                                                     const cgroups::Allocation& allocation);

struct Monitored {
  pid_t pid = 0;
  uid_t uid = 0;
  std::string engine_cgroups;  // empty for the launcher's own child
  pid_t restorer = 0;          // CRIU, which has yet to let the job go
};

// Returns only on failure; the init then sees its socket close, and ends without running the job.
Result<> become_monitor(const Context& helper, const op::Launch& request, Call& call, const Monitored& job,
                        const cgroups::Cgroup& cgroup, const Fd& start_signal);

// The steps from root to the account, for a worker or a localizer.
Result<> become_worker(const Context& helper, const Account& account, const Call& call);

}  // namespace bobbin::helper
