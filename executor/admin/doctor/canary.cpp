#include "executor/admin/doctor/canary.h"

#include <unistd.h>

#include <cstdlib>

#include "common/isolation.h"
#include "common/paths.h"
#include "executor/json/units.h"

namespace bobbin::admin {
namespace {

constexpr size_t kMaxSaidBytes = 1024;

std::string status_field(pid_t pid, std::string_view key) {
  return std::string(keyed_line(read_or_nothing(text("/proc/", pid, "/status")), key).value_or(""));
}

// A helper that is stuck outlives its daemon, and keeps the requests that it was sent.
std::string restart_daemon_and_helper(const Node& node) {
  const auto monitors = node.layout.front().open(cgroups::monitors_path(node.settings.cgroup_parent));
  for (const pid_t pid : monitors.and_then(&cgroups::Cgroup::processes).value_or(std::vector<pid_t>())) {
    const pid_t parent = parse_number<pid_t>(status_field(pid, "PPid:")).value_or(0);
    const bool is_roots = status_field(pid, "Uid:").starts_with("0\t");
    if (is_roots && status_field(pid, "Name:") == "bobbin-helper" &&
        status_field(parent, "Name:") == "bobbind")
      return text("kill -KILL ", pid, " && ", fix::restart_daemon());
  }
  return fix::restart_daemon();
}

bool every_cpu_is_busy() {
  double load = 0;
  return getloadavg(&load, 1) == 1 && load >= static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN));
}

}  // namespace

Canary::Canary(const Node& node, const std::string& user, std::vector<std::string> command)
    : id_(canary_name()), spec_{id_, user, std::move(command)} {
  spec_.isolation = std::max(least_isolation(node.config).value_or(Isolation::kHadoop), Isolation::kStandard);
  spec_.auto_remove = true;
}

Canary::~Canary() {
  if (latest_.state != State::kComplete)
    (void)daemon_.call_for_container("Kill", api::KillParameters{id_, true});
}

Result<Fd> Canary::attach(bool wait) {
  const Fd null = TRY(open_path("/dev/null", O_RDONLY));
  FdPair output = TRY(make_pipe());
  FdPair lifeline = TRY(make_pipe());
  lifeline_ = std::move(lifeline.second);
  spec_.attach = true;
  const auto refuse_to_queue = [](const json::Value& early) -> Result<> {
    const auto container = TRY(json::to<api::Container>(early["container"]));
    if (container.state != State::kQueued) return {};
    return Failure(Error{"it would wait for " + container.waiting_for.value_or("room"), EBUSY});
  };
  const client::CallOptions call{{null.get(), output.second.get(), output.second.get(), lifeline.first.get()},
                                 refuse_to_queue};
  latest_ = TRY(daemon_.call_for_container("Run", api::RunParameters{spec_, wait}, call));
  return std::move(output.first);
}

Result<std::string> Canary::run() {
  const Fd output = TRY(attach(true));
  TRY(check(fcntl(output.get(), F_SETFL, O_NONBLOCK), "fcntl"));
  std::string said(kMaxSaidBytes, '\0');
  said.resize(std::max<ssize_t>(read(output.get(), said.data(), said.size()), 0));
  if (latest_.exit_status == 0) return said;
  if (latest_.diagnostics.empty()) latest_.diagnostics = trim(said);
  return ended_early();
}

Result<Fd> Canary::start_attached() {
  Fd output = TRY(attach(false));
  if (latest_.state == State::kComplete) return ended_early();
  return output;
}

Result<> Canary::start_detached() {
  latest_ = TRY(daemon_.call_for_container("Run", api::RunParameters{spec_}));
  return latest_.state == State::kComplete ? ended_early() : Result<>();
}

Result<api::Container> Canary::call(std::string_view method) {
  return latest_ = TRY(daemon_.call_for_container(method, api::IdParameters{id_}));
}

Failure Canary::ended_early() const {
  return fail("it ended with status ", latest_.exit_status, latest_.diagnostics.empty() ? "" : ": ",
              latest_.diagnostics);
}

std::string canary_name() { return "bobbin-doctor-" + random_hex(8); }

Finding skipped(std::string check, std::string_view reason) {
  return {std::move(check), Status::kOk, text("no canary: ", reason), "", true};
}

Finding hindered(std::string check, std::string_view reason, std::string fix) {
  return {std::move(check), Status::kWarn, text("no canary: ", reason), std::move(fix), true};
}

Finding canary_failure(const Node& node, const Probe& probe, const Error& error) {
  const std::string message = text("when ", probe.activity, ": ", error.message);
  if (error.number == ETIMEDOUT)
    return {probe.check, Status::kFail,
            message + "; the daemon or its helper is stuck, or the node is overloaded",
            restart_daemon_and_helper(node)};
  return {probe.check, Status::kFail, text(message, "; see ", paths::daemon_log()),
          daemon_has_old_configuration() ? fix::restart_daemon() : ""};
}

Findings findings_of(const Node& node, const Probe& probe, const std::function<Result<Findings>()>& canary) {
  auto found = as_service(node, probe, canary);
  return found ? std::move(*found) : Findings{canary_failure(node, probe, found.error())};
}

Findings findings_of_opportunistic(const Node& node, const Probe& probe,
                                   const std::function<Result<Findings>()>& canary) {
  auto found = as_service(node, probe, canary);
  if (failed_with(found, ETIMEDOUT) && every_cpu_is_busy())
    return {hindered(probe.check, "every CPU is busy, and an opportunistic one got too little time")};
  return found ? std::move(*found) : Findings{canary_failure(node, probe, found.error())};
}

}  // namespace bobbin::admin
