// Root's module for one more command in a container that runs.
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "cgroups/delegation.h"
#include "common/isolation.h"
#include "common/labels.h"
#include "common/process.h"
#include "common/socket.h"
#include "helper/module/first_process.h"
#include "helper/module/main.h"
#include "helper/shared/mounts.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {
namespace {

constexpr int kNamespaces =
    CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWNET | CLONE_NEWCGROUP;

// The monitor kills until the cgroup is empty. So whoever finds company there does not outlive the job.
Result<> join_cgroups(const Context& helper, const cgroups::Placement& placement) {
  for (const cgroups::Place& place : placement) {
    const cgroups::Cgroup cgroup = TRY(helper.open_cgroup(place));
    auto as_service = cgroup.write(text(cgroups::kServiceLeaf, "/cgroup.procs"), "0");
    TRY(failed_with(as_service, ENOENT) ? cgroup.enter() : std::move(as_service));
  }
  if (TRY(TRY(helper.open_cgroup(placement.front())).processes()).size() > 1) return {};
  return fail(Cause::kState, "the container has ended");
}

// At Hadoop's level there is nothing to join, but under SELinux the job has a /tmp of its own.
Result<> share_tmp(const ContainerId& id, const Service& service) {
  if (TRY(labels::context_for(labels::kContainer)).empty()) return {};
  TRY(check(unshare(CLONE_NEWNS), "make a mount namespace"));
  TRY(set_propagation(MS_SLAVE));
  return mount_own_tmp(id, service);
}

}  // namespace

Result<> admit(Context& helper, const op::Exec& request) {
  TRY(check_own_domain());
  const Config config = TRY(Config::load());
  const Isolation least = TRY(least_isolation(config));
  const Isolation level = TRY(helper.records.read(request.id)).isolation;
  if (level >= least) return helper.filter.update(config, helper.programs.filter);
  return refuse_below(least, text("a new command at the isolation ", name_of(level)),
                      "launch the container anew");
}

template <>
Result<> perform(const Context& helper, const op::Exec& request, Call& call) {
  if (call.descriptors.size() != op::Exec::kCount)
    return fail(Cause::kInvalid, "an exec needs ", int{op::Exec::kCount}, " descriptors");
  const Record record = TRY(helper.records.read(request.id));
  const PermittedUser user = TRY(PermittedUser::check_again(record.user, record.uid));
  const auto placement = TRY(helper.placement_of(request.id, record));
  const Fd init =
      record.isolation == Isolation::kHadoop
          ? Fd()
          : TRY(find_first_process(TRY(helper.open_cgroup(placement.front())), record.uid)).handle;
  TRY(join_cgroups(helper, placement));
  if (!init) TRY(share_tmp(request.id, helper.service));
  TRY(labels::execute_as(labels::kContainer, request.id.str()));
  TRY(check(setsid(), "setsid"));
  TRY(helper.callers_own.apply());
  TRY(helper.callers_own.confine(getpid(), request.execution_type));
  TRY(forbid_new_privileges());
  if (init) TRY(check(setns(init.get(), kNamespaces), "enter the container's namespaces"));
  // Paths are now the job's, so root may not even write the audit line of a failure.
  if (!become(user.account())) _exit(1);
  TRY(helper.filter.install());
  call.answer(0);
  return execute(helper.programs.init, {"bobbin-init", "enter"}, user.login_environment(),
                 numbers_of(call.descriptors));
}

}  // namespace bobbin::helper

int main(int count, char** arguments) {
  return bobbin::helper::run_module<bobbin::Module::kExec>({arguments, arguments + count});
}
