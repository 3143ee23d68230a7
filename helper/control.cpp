// The operations on a container that is already recorded.
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "cgroups/delegation.h"
#include "cgroups/limits.h"
#include "common/process.h"
#include "helper/shared/members.h"
#include "helper/shared/perform.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {
namespace {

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

template <>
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
  const Fd leader = TRY(hold_leader(helper, request.id, request.leader));
  TRY(become_shielded(user, helper.service.account));
  return signal_job(leader, request.leader, request.signal);
}

template <>
Result<> perform(const Context& helper, const op::Freeze& request, Call& /*call*/) {
  return give_order(helper, request.id, "cgroup.freeze", "1", ExecutionType::kGuaranteed);
}

template <>
Result<> perform(const Context& helper, const op::Thaw& request, Call& /*call*/) {
  return give_order(helper, request.id, "cgroup.freeze", "0", request.execution_type);
}

template <>
Result<> perform(const Context& helper, const op::Kill& request, Call& /*call*/) {
  return give_order(helper, request.id, "cgroup.kill", "1", ExecutionType::kGuaranteed);
}

// The kernel refuses to remove a cgroup that holds a process. Releasing twice is success.
template <>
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
