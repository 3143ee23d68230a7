#include "helper/context.h"

#include <sys/mman.h>
#include <unistd.h>

#include "cgroups/parent.h"
#include "common/isolation.h"
#include "common/paths.h"
#include "common/trusted_path.h"
#include "helper/entry.h"

namespace bobbin::helper {
namespace {

Result<Fd> open_program(std::string_view name) {
  return blame(Cause::kConfiguration, open_trusted(paths::internal_program(name), O_RDONLY));
}

}  // namespace

Result<Context> Context::establish() {
  const uid_t caller = getuid();
  const Inheritance callers_own = TRY(Inheritance::of_caller());
  TRY(become_wholly_root());
  const Config config = TRY(Config::load());
  Service service = TRY(identify_service(config, caller));
  Records records = TRY(Records::open());
  Programs programs;
  programs.init = TRY(open_program("bobbin-init"));
  programs.monitor = TRY(open_program("bobbin-monitor"));
  programs.worker = TRY(open_program("bobbin-worker"));
  programs.localizer = TRY(open_program("bobbin-localizer"));
  TRY(least_isolation(config));
  SyscallFilter filter;
  TRY(filter.update(config));
  std::string parent = TRY(config.cgroup_parent());
  cgroups::Layout layout = TRY(cgroups::discover());
  TRY(cgroups::settle_in_parent(layout, parent));
  const Holdings holdings = TRY(Holdings::keep_for(config));
  Fd root_slots = TRY(own(memfd_create("slots", MFD_CLOEXEC), "memfd_create"));
  return Context{callers_own,           std::move(service), std::move(records), std::move(programs),
                 std::move(filter),     std::move(layout),  std::move(parent),  holdings,
                 std::move(root_slots), config.content()};
}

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
