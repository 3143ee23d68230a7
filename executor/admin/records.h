// Where the helper has recorded a container to be. Only root can read that.
#pragma once

#include "cgroups/placement.h"
#include "common/paths.h"
#include "common/record_format.h"
#include "executor/accounts/accounts.h"

namespace bobbin::admin {

struct RecordedCgroup {
  bool is_dockers = false;
  Result<cgroups::Place> place;  // in the v2 hierarchy
};

// The daemon names a borrowed cgroup. Like the helper, root acts on one only if the service account owns it.
inline Result<cgroups::Place> vouch_for(const cgroups::Place& place, const Service& service) {
  if (!place.borrowed) return place;
  const cgroups::Cgroup cgroup = TRY(place.open());
  for (const char* name : {".", "cgroup.freeze"}) {
    if (TRY(TRY(cgroup.open(name, O_PATH)).status()).st_uid != service.uid)
      return fail(service.user, " does not own the cgroup ", place.absolute());
  }
  return place;
}

inline RecordedCgroup recorded_cgroup(const cgroups::Layout& layout, const Service& service,
                                      const ContainerId& id) {
  const auto record = read_path(text(paths::helper_directory(), "/", id), 2 * kMaxRequestBytes)
                          .and_then(helper::decode_record)
                          .value_or(helper::Record{});
  const bool docker = record.isolation == Isolation::kDocker;
  const auto placement = docker ? cgroups::place_in_engines(layout, record.docker.cgroups)
                                : cgroups::place(layout, record.cgroup_parent, id, record.borrowed_cgroups);
  return {docker, placement.and_then(
                      [&](const cgroups::Placement& places) { return vouch_for(places.front(), service); })};
}

}  // namespace bobbin::admin
