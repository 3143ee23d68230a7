// The operations on a container that is already recorded.
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "cgroups/delegation.h"
#include "cgroups/limits.h"
#include "common/process.h"
#include "helper/perform.h"
#include "helper/privilege.h"

namespace bobbin::helper {
namespace {

constexpr unsigned kSignalProcessGroup = 1U << 2;  // PIDFD_SIGNAL_PROCESS_GROUP, Linux 6.9

// Older kernels can name a group only by number. The leader is then checked an instant before, and the
// sender has only the rights of the container's user and of the service account.
Result<> signal_group(const Fd& leader, pid_t group, int number) {
  if (syscall(SYS_pidfd_send_signal, leader.get(), number, nullptr, kSignalProcessGroup) == 0) return {};
  if (errno != EINVAL) return fail_with_errno(errno, "signal process group ", group);
  TRY(check(syscall(SYS_pidfd_send_signal, leader.get(), 0, nullptr, 0), "signal process ", group));
  return check(killpg(group, number), "signal process group ", group);
}

// A pid that is still listed once it is held has not passed to a process outside.
Result<std::map<pid_t, Fd>> hold_members(const cgroups::Cgroup& cgroup) {
  constexpr size_t kMostMembers = 512;
  std::map<pid_t, Fd> held;
  for (const pid_t pid : TRY(cgroup.processes())) {
    if (auto handle = open_pidfd(pid); handle && held.size() < kMostMembers) held[pid] = std::move(*handle);
  }
  std::map<pid_t, Fd> members;
  for (const pid_t pid : TRY(cgroup.processes())) members.insert(held.extract(pid));
  return members;
}

// A raised priority is only a help, so the order stands without it. A job that is to yield again must do so.
Result<> give_order(const Context& helper, const ContainerId& id, const char* file, std::string_view value,
                    ExecutionType priority) {
  const Record record = TRY(helper.records.read(id));
  const auto placement = TRY(helper.placement_of(id, record));
  TRY(TRY(helper.open_cgroup(placement.front())).write(file, value));
  const auto applied = cgroups::apply_cpu_priority(placement, {priority, record.nice});
  return priority == ExecutionType::kOpportunistic ? applied : Result<>();
}

Result<> remove_cgroup(const cgroups::Place& place) {
  auto removed = [&] {
    return unlinkat(place.hierarchy->root.get(), place.path.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT;
  };
  if (removed()) return {};
  TRY(context(cgroups::revoke(TRY(place.open())), place.absolute()));
  if (removed()) return {};
  return fail_with_errno(errno, "remove cgroup ", place.absolute());
}

// The NodeManager removes its own cgroup, and may launch into it again, so it is left thawed. One that is
// gone, or was refused at the launch, is no concern of this record's.
Result<> return_cgroup(const Context& helper, const cgroups::Place& place) {
  const auto cgroup = helper.open_cgroup(place);
  if (!cgroup) return {};
  TRY(context(cgroups::revoke(*cgroup), place.absolute()));
  return cgroup->is_v2() ? cgroup->write("cgroup.freeze", "0") : Result<>();
}

}  // namespace

Result<> perform(const Context& helper, const op::Signal& request, Call& /*call*/) {
  if (request.signal < 0 || request.signal >= NSIG)
    return fail(Cause::kInvalid, "invalid signal ", request.signal);
  const Record record = TRY(helper.records.read(request.id));
  const Account user{record.user, "", record.uid, record.gid, {}};
  if (request.leader == op::Signal::kEveryProcess) {
    const auto members = TRY(hold_members(TRY(helper.cgroup_of(request.id))));
    TRY(become_shielded(user, helper.service.account));
    for (const auto& [pid, handle] : members)
      syscall(SYS_pidfd_send_signal, handle.get(), request.signal, nullptr, 0);
    return {};
  }
  const Fd leader = TRY(open_pidfd(request.leader));
  if (!contains(TRY(TRY(helper.cgroup_of(request.id)).processes()), request.leader)) {
    return fail_with_errno(ESRCH, "process ", request.leader, " is not in container ", request.id);
  }
  if (!record.docker.runs_as_images_user) TRY(become_shielded(user, helper.service.account));
  TRY(signal_group(leader, request.leader, request.signal));
  // A stopped job would never run its handler.
  if (request.signal == SIGTERM) (void)signal_group(leader, request.leader, SIGCONT);
  return {};
}

Result<> perform(const Context& helper, const op::Freeze& request, Call& /*call*/) {
  return give_order(helper, request.id, "cgroup.freeze", "1", ExecutionType::kGuaranteed);
}

Result<> perform(const Context& helper, const op::Thaw& request, Call& /*call*/) {
  return give_order(helper, request.id, "cgroup.freeze", "0", request.execution_type);
}

Result<> perform(const Context& helper, const op::Kill& request, Call& /*call*/) {
  return give_order(helper, request.id, "cgroup.kill", "1", ExecutionType::kGuaranteed);
}

// The kernel refuses to remove a cgroup that holds a process. Releasing twice is success.
Result<> perform(const Context& helper, const op::Release& request, Call& /*call*/) {
  auto found = helper.records.read(request.id);
  if (failed_with(found, ENOENT)) return helper.records.remove(request.id);
  const Record record = TRY(std::move(found));
  if (record.isolation == Isolation::kDocker)
    return fail(Cause::kInvalid, "a Docker container has a release of its own");
  auto placement = helper.placement_of(request.id, record);
  // After a reboot the hierarchy of a borrowed cgroup may be gone.
  if (!placement) placement = cgroups::place(helper.layout, record.cgroup_parent, request.id, {});
  for (const cgroups::Place& place : TRY(std::move(placement)))
    TRY(place.borrowed ? return_cgroup(helper, place) : remove_cgroup(place));
  return helper.records.remove(request.id);
}

}  // namespace bobbin::helper
