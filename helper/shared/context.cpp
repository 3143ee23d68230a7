#include "helper/shared/context.h"

namespace bobbin::helper {
// Whoever makes a cgroup owns all its files. One that was merely delegated keeps some of them root's,
// and root will not write those on the service account's behalf.
Result<cgroups::Cgroup> Context::open_cgroup(const cgroups::Place& place) const {
  cgroups::Cgroup cgroup = TRY(blame(Cause::kCgroup, place.open()));
  if (!place.borrowed) return cgroup;
  for (const char* name : {".", cgroup.is_v2() ? "cgroup.freeze" : "notify_on_release"}) {
    if (TRY(TRY(cgroup.open(name, O_PATH)).status()).st_uid != service.account.uid) {
      return fail(Cause::kCgroup, "cgroup ", quote(place.absolute()), " is refused: the service account ",
                  service.account.name, " does not own it");
    }
  }
  return cgroup;
}

Result<cgroups::Placement> Context::placement_of(const ContainerId& id, const Record& record) const {
  if (record.isolation == Isolation::kDocker) return cgroups::place_in_engines(layout, record.docker.cgroups);
  return cgroups::place(layout, record.cgroup_parent, id, record.borrowed_cgroups);
}

Result<cgroups::Cgroup> Context::cgroup_of(const ContainerId& id) const {
  return open_cgroup(TRY(placement_of(id, TRY(records.read(id)))).front());
}

}  // namespace bobbin::helper
