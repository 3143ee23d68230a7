// The canaries that only start and end, and the choice of their user.
#include <pwd.h>

#include "common/environment.h"
#include "common/process.h"
#include "executor/admin/doctor/canary.h"
#include "executor/json/units.h"

namespace bobbin::admin {
namespace {

constexpr api::Limits kSmallLimits{32 << 20, 0.25, 8};

// No one's account is borrowed unasked: after `nobody` come the operator's own, and those that root has named
// for jobs. The helper says which of them it permits.
std::vector<std::string> candidates(const Config& config) {
  std::vector<std::string> users = {"nobody", environment_variable("SUDO_USER")};
  for (const std::string& each : config.list(kTopSection, "allowed.system.users")) users.push_back(each);
  std::erase_if(users, [](const std::string& each) { return each == "root" || !check_user_name(each); });
  return users;
}

Result<Findings> launch_canary(const Node& node, const std::string& user) {
  Canary canary(node, user, {"id", "-u"});
  const std::string uid(trim(TRY(canary.run())));
  const passwd* account = getpwnam(user.c_str());
  if (account == nullptr || uid != text(account->pw_uid))
    return fail("it ran as uid ", quote(uid), ", not as ", quote(user));
  return Findings{
      {"launch", Status::kOk,
       text("a canary ran as ", user, ", with ", name_of(canary.latest().isolation), " isolation")}};
}

// An opportunistic container takes only room that is free, and is the first to give it up.
Result<Findings> limits_canary(const Node& node, const std::string& user) {
  Canary canary(node, user, {"true"});
  canary.spec().execution_type = ExecutionType::kOpportunistic;
  api::Limits& limits = canary.spec().limits;
  if (node.has_controller("memory")) limits.memory_bytes = kSmallLimits.memory_bytes;
  if (node.has_controller("cpu")) limits.cpus = kSmallLimits.cpus;
  if (node.has_controller("pids")) limits.pids = kSmallLimits.pids;
  const auto daemon = TRY(canary.daemon().call<api::DaemonReply>("GetDaemon", api::Nothing{}));
  const bool fits = std::cmp_greater_equal(daemon.capacity.memory_bytes - daemon.allocated.memory_bytes,
                                           limits.memory_bytes.value_or(0)) &&
                    daemon.capacity.cpus - daemon.allocated.cpus >= limits.cpus.value_or(0);
  const auto ran = fits ? canary.run() : Failure(Error{"", EBUSY});
  if (ran)
    return Findings{
        {"limits", Status::kOk, "an opportunistic canary ran, with a limit from each controller"}};
  if (!failed_with(ran, EBUSY) && !canary.latest().diagnostics.starts_with("preempted"))
    return Failure(ran.error());
  return Findings{
      hindered("limits",
               text("the node is full: containers hold ", format_size(daemon.allocated.memory_bytes), " of ",
                    format_size(daemon.capacity.memory_bytes), " and ", format_decimal(daemon.allocated.cpus),
                    " of ", format_decimal(daemon.capacity.cpus), " CPUs"))};
}

}  // namespace

Findings try_launch(const Node& node, std::string& user) {
  const Probe probe{"launch", "a canary is launched", kCanaryLimit};
  const std::string named = std::exchange(user, "");
  const auto users = named.empty() ? candidates(node.config) : std::vector{named};
  for (const std::string& each : users) {
    auto found = as_service<Findings>(node, probe, [&] { return launch_canary(node, each); });
    const bool refused = !found && found.error().cause == Cause::kUser;
    if (refused && named.empty()) continue;
    if (refused) return {{"launch", Status::kFail, found.error().message + "; name another with --user"}};
    if (!found) return {canary_failure(node, probe, found.error())};
    user = each;
    return std::move(*found);
  }
  return {hindered("launch", text("jobs may not run as ", join(users, " or "), ": name a user with --user"))};
}

Findings try_limits(const Node& node, const std::string& user) {
  return findings_of_opportunistic(node, {"limits", "a canary is launched with limits", kCanaryLimit},
                                   [&] { return limits_canary(node, user); });
}

}  // namespace bobbin::admin
