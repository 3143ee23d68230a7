// Hadoop's runc forms.
#include "common/paths.h"
#include "executor/client/configuration.h"
#include "executor/frontend/command_file.h"
#include "executor/frontend/host.h"
#include "executor/frontend/launch.h"
#include "executor/frontend/runc_file.h"

namespace bobbin::frontend {
namespace {

Result<> require_runc() {
  if (TRY(client::read_config()).has_runc()) return {};
  return refuse(kFeatureDisabled,
                "feature disabled: runc containers need module.enabled=true under [runc] in ",
                paths::config_file());
}

}  // namespace

// Hadoop names a cgroup beside the one that it has put its limits on. The job gets the one with the limits.
Result<int> perform(const LaunchRunc& form) {
  TRY(require_runc());
  RuncFile file =
      TRY(or_exit(kRuncRefused,
                  context(read_given_file(form.command_file, kMaxCommandFileBytes).and_then(RuncFile::parse),
                          form.command_file)));
  if (!file.seccomp.empty())
    file.runc.filter = TRY(or_exit(
        kRuncRefused, ask_admin({"seccomp"}, file.seccomp).and_then(json::parse_as<std::vector<uint64_t>>)));
  const std::string& id = file.launch.container;
  file.launch.cgroups =
      TRY(cgroups_named(file.hierarchy.empty() ? TRY(usual_cgroup_path(id)) : text(file.hierarchy, "/", id)));
  Described container = TRY(describe(file.launch));
  const Words cgroups = std::exchange(container.layout.launch.cgroups, {});
  const Fd null = TRY(open_path("/dev/null", O_RDONLY));
  if (const int status = TRY(prepare_directories(file.launch, container, null)); status != 0) return status;
  container.spec.isolation = Isolation::kStandard;
  container.spec.command = file.command;
  container.spec.environment = file.environment;
  container.layout.launch.cgroups = cgroups;
  container.layout.launch.runc = file.runc;
  return run(std::move(container), file.launch.application, null);
}

// A container's layers are mounted for it alone, and go with it.
Result<int> perform(const ReapLayers& /*form*/) {
  return require_runc().map([] { return int{kSuccess}; });
}

}  // namespace bobbin::frontend
