// The forms that a NodeManager uses as it starts: --checksetup and --mount-cgroups.
#include <unistd.h>

#include "common/paths.h"
#include "common/process.h"
#include "executor/api/findings.h"
#include "executor/client/client.h"
#include "executor/frontend/host.h"

namespace bobbin::frontend {
namespace {

struct DoctorReport {
  admin::Findings checks;
  BOBBIN_FIELDS(checks)
};

// Any failure stops the NodeManager, so one is given only where no job could run.
ExitCode code_for(const admin::Finding& failure) {
  if (contains(Words{"kernel", "cgroups", "configuration"}, failure.check)) return kBadConfiguration;
  const bool concerns_helper = failure.message.find(paths::internal_program("")) != std::string::npos;
  return concerns_helper && failure.check != "daemon" ? kBadPermissions : kSuccess;
}

Result<> check_mounted(const MountCgroups::Mount& wanted) {
  const auto mount = mount_of(wanted.path);
  bool matches = mount && mount->type == "cgroup" && real_path(wanted.path).value_or("") == mount->path;
  for (const auto& controller : wanted.controllers) matches = matches && contains(mount->options, controller);
  if (matches) return {};
  const std::string controllers = join(wanted.controllers, ",");
  return fail(controllers, " is not mounted on ", wanted.path,
              ", and Bobbin mounts nothing for its caller: as root, run `mount -t cgroup -o ", controllers,
              " none ", wanted.path, "`");
}

Result<> check_prepared(const std::string& mount, const std::string& hierarchy) {
  const std::string path = text(mount, "/", hierarchy);
  if (access((path + "/.").c_str(), W_OK | X_OK) == 0) return {};
  const std::string reason = std::strerror(errno);
  return fail(path, ": ", reason, ": set yarn-hierarchy=", hierarchy, " under [cgroups] in ",
              paths::config_file(), ", and run `bobbin setup` as root");
}

}  // namespace

// The daemon is ready only once its helper is, so its answer proves the whole chain.
Result<int> perform(const CheckSetup& /*form*/) {
  ExitCode code = kSuccess;
  const auto report = ask_admin({"doctor", "json", "{}"}).and_then(json::parse_as<DoctorReport>);
  for (const admin::Finding& each :
       TRY(or_exit(kBadPermissions, context(report, "the answer of `bobbin doctor`"))).checks) {
    if (each.status != admin::Status::kFail) continue;
    const bool fix_is_named = each.message.find("run `") != std::string::npos;
    remark(each.fix.empty() || fix_is_named ? each.message : text(each.message, ": run `", each.fix, "`"));
    code = std::max(code, code_for(each));
  }
  if (code != kSuccess) return code;
  if (!client::is_manager()) {
    return refuse(kBadPermissions, "uid ", geteuid(),
                  " is not Bobbin's service account: as root, run `bobbin setup --service-user` with the "
                  "NodeManager's account");
  }
  const auto answer = client::Client().call<api::DaemonReply>("GetDaemon", api::Nothing{});
  if (answer) return kSuccess;
  return refuse(answer.error().cause == Cause::kDenied ? kBadPermissions : kBadConfiguration,
                answer.error().message);
}

Result<int> perform(const MountCgroups& form) {
  for (const auto& mount : form.mounts) {
    TRY(or_exit(kFailed, check_mounted(mount)));
    TRY(or_exit(kFailed, check_prepared(mount.path, form.hierarchy)));
  }
  return kSuccess;
}

}  // namespace bobbin::frontend
