// Root's module behind Hadoop's GPU, FPGA and devices modules.
#include "helper/devices/filter.h"

#include "common/paths.h"
#include "helper/module/main.h"

namespace bobbin::helper {
namespace {

// v2 has no devices controller: where v1 has none either, or the NodeManager does not use it, any v2 cgroup
// takes a filter.
cgroups::Place find_place(const cgroups::Layout& layout, const std::string& path) {
  for (const cgroups::Hierarchy& each : layout) {
    if (each.has("devices") && each.open(path)) return {&each, path, true};
  }
  return {&layout.front(), path, true};
}

}  // namespace

template <>
Result<> perform(const Context& helper, const op::DenyDevices& request, Call& /*call*/) {
  const Config config = TRY(Config::load());
  if (!config.enabled(name_of(request.module), kModuleEnabledKey))
    return fail(Cause::kDenied, "[", name_of(request.module), "] in ", paths::config_file(),
                " is not enabled");
  const auto hierarchy = TRY(config.yarn_hierarchy());
  if (!hierarchy)
    return fail(Cause::kConfiguration, paths::config_file(), " lacks yarn-hierarchy in [cgroups]");
  const cgroups::Place place = find_place(helper.layout, text(*hierarchy, "/", request.id));
  return cgroups::deny_devices(place, TRY(helper.open_cgroup(place)), request.devices);
}

}  // namespace bobbin::helper

namespace bobbin::helper::audit {

inline void add(Subject& subject, const op::DenyDevices& request) {
  subject.detail = name_of(request.module);
}

}  // namespace bobbin::helper::audit

int main(int count, char** arguments) {
  return bobbin::helper::run_module<bobbin::Module::kDevices>({arguments, arguments + count});
}
