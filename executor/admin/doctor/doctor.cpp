// bobbin doctor: runs every check that it can, whatever is broken, and prints what it found.
#include "executor/admin/doctor/doctor.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/environment.h"
#include "common/isolation.h"
#include "common/process.h"
#include "executor/admin/admin.h"
#include "executor/admin/doctor/canary.h"
#include "executor/output/output.h"

namespace bobbin::admin {
namespace {

struct Report {
  bool ok = true;
  Findings checks;
  BOBBIN_FIELDS(ok, checks)

  // Says whether none of them is a failure.
  bool add(const Findings& findings) {
    checks.insert(checks.end(), findings.begin(), findings.end());
    const bool passed = std::ranges::find(findings, Status::kFail, &Finding::status) == findings.end();
    ok = ok && passed;
    return passed;
  }
};

// A canary is not run where it could only fail again, for a reason already given.
class Examination {
 public:
  Examination(const DoctorRequest& request, std::vector<Address> peers)
      : request_(request), peers_(std::move(peers)) {}

  Report run() {
    const auto node = look_at_install();
    const bool sound = report_.ok;
    if (node) look_at_features(*node);
    const bool up = node && sound && look_at_daemon(*node);
    if (!request_.quick && !client::is_manager()) {
      report_.add(
          {hindered("canaries", "only root and the service account may launch one", fix::ask_as_root())});
    } else if (!request_.quick && node && up) {
      run_canaries(*node);
    } else if (!request_.quick) {
      report_.add({hindered("canaries", kMendFirst)});
    }
    report_.add(explain_denials());
    return report_;
  }

 private:
  static constexpr const char* kMendFirst = "mend the failure above first";

  std::optional<Node> look_at_install() {
    auto layout = cgroups::discover();
    Findings configuration;
    auto node = read_node(configuration);
    for (const Findings& each :
         {check_kernel(), check_cgroups(layout), check_selinux(), configuration, check_helpers_mount()})
      report_.add(each);
    if (!node) return std::nullopt;
    if (layout) node->layout = std::move(*layout);
    for (const auto look :
         {check_parent_cgroup, check_files, check_labels, check_disks, check_confinement, check_audit})
      report_.add(look(*node));
    return layout ? std::move(node) : std::nullopt;
  }

  void look_at_features(const Node& node) {
    report_.add(check_pause(node));
    yarn_is_sound_ = report_.add(check_yarn(node));
    moves_are_sound_ = report_.add(check_moves(node));
  }

  bool look_at_daemon(const Node& node) {
    if (!request_.quick && !report_.add(check_database(node))) return false;
    if (!report_.add(check_daemon(node))) return false;
    report_.add(check_metrics(node));
    report_.add(check_strays(node));
    const Findings docker = check_docker(node);
    engine_is_down_ = !docker.empty() && docker.front().status != Status::kOk;
    return report_.add(docker);
  }

  void run_canaries(const Node& node) {
    std::string user = request_.user;
    if (least_isolation(node.config) == Isolation::kDocker) {
      report_.add({skipped("launch", "isolation.minimum lets only Docker containers run")});
      run_docker_canary(node, user.empty() ? "nobody" : user);
    } else if (report_.add(try_launch(node, user)) && !user.empty()) {
      report_.add(try_limits(node, user));
      report_.add(try_pause(node, user));
      report_.add(moves_are_sound_ ? try_checkpoint(node, user)
                                   : Findings{hindered("checkpoints", kMendFirst)});
      run_docker_canary(node, user);
      run_yarn_canary(node, user);
    }
    report_.add(try_peers(node, peers_));
  }

  void run_docker_canary(const Node& node, const std::string& user) {
    report_.add(engine_is_down_ ? Findings{hindered("docker", "the engine does not answer")}
                                : try_docker(node, user));
  }

  void run_yarn_canary(const Node& node, const std::string& user) {
    const bool refused =
        node.settings.yarn_isolation < least_isolation(node.config).value_or(Isolation::kHadoop);
    if (refused) return void(report_.add({hindered("yarn", "yarn.isolation is below isolation.minimum")}));
    report_.add(yarn_is_sound_ ? try_yarn(node, user) : Findings{hindered("yarn", kMendFirst)});
  }

  const DoctorRequest& request_;
  std::vector<Address> peers_;
  Report report_;
  bool yarn_is_sound_ = false;
  bool moves_are_sound_ = false;
  bool engine_is_down_ = false;
};

bool wants_colour() {
  return isatty(STDOUT_FILENO) != 0 && environment_variable("NO_COLOR").empty() &&
         environment_variable("TERM") != "dumb";
}

std::string label_of(const Finding& finding, bool colour) {
  constexpr std::array kLabels = {"ok  ", "warn", "FAIL"};
  constexpr std::array kColours = {"32", "33", "1;31"};
  const auto index = static_cast<size_t>(finding.status);
  const bool off = finding.skipped && finding.status == Status::kOk;
  const char* label = off ? "skip" : kLabels.at(index);
  return colour ? text("\033[", off ? "2" : kColours.at(index), "m", label, "\033[0m") : label;
}

std::string as_text(const Findings& findings) {
  const bool colour = wants_colour();
  size_t width = 0;
  for (const Finding& each : findings) width = std::max(width, each.check.size() + 2);
  std::string out;
  for (const Finding& each : findings) {
    out += text(label_of(each, colour), "  ", printable(each.check),
                std::string(width - each.check.size(), ' '), printable(each.message), "\n");
    if (!each.fix.empty())
      out += text(std::string(width + 6, ' '), "to mend it: ", printable(each.fix), "\n");
  }
  return out;
}

}  // namespace

Result<int> doctor(const DoctorRequest& request, bool json) {
  std::vector<Address> peers;
  for (const std::string& each : request.peers) peers.push_back(TRY(context(Address::parse(each), "--peer")));
  if (!request.user.empty()) TRY(context(check_user_name(request.user), "--user"));
  (void)signal(SIGCHLD, SIG_DFL);
  const Report report = Examination(request, std::move(peers)).run();
  TRY(json ? print_json(report) : print(as_text(report.checks)));
  return report.ok ? 0 : 1;
}

}  // namespace bobbin::admin
