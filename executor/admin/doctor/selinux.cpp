// Whether SELinux confines Bobbin's parts, and what it has denied them.
#include <selinux/selinux.h>
#include <sys/klog.h>
#include <unistd.h>

#include "common/labels.h"
#include "executor/admin/denials.h"
#include "executor/admin/doctor/doctor.h"
#include "executor/admin/doctor/fixes.h"

namespace bobbin::admin {
namespace {

constexpr const char* kSelinux = "selinux";
constexpr off_t kLogBytesRead = 8 << 20;
constexpr int kReadAllOfKernelLog = 3;
constexpr auto kDomains =
    std::to_array({"bobbind_t", "bobbin_helper_t", "bobbin_monitor_t", "bobbin_worker_t", "bobbin_mover_t",
                   "bobbin_criu_t", "bobbin_docker_t", "bobbin_container_t", "bobbin_restored_t"});

bool is_permissive(const char* domain) {
  const std::string context = text("system_u:system_r:", domain, ":s0");
  av_decision decision{};
  return security_compute_av_flags(context.c_str(), context.c_str(), string_to_security_class("process"), 0,
                                   &decision) == 0 &&
         (decision.flags & SELINUX_AVD_FLAGS_PERMISSIVE) != 0;
}

std::string kernel_log() {
  std::string log(kLogBytesRead, '\0');
  log.resize(std::max(klogctl(kReadAllOfKernelLog, log.data(), kLogBytesRead), 0));
  return log;
}

std::string end_of_audit_log() {
  const auto file = open_path("/var/log/audit/audit.log", O_RDONLY);
  if (!file) return "";
  lseek(file->get(), -kLogBytesRead, SEEK_END);  // fails for a shorter file, which is then read whole
  return read_all(*file, 2 * kLogBytesRead).value_or("");
}

}  // namespace

Findings check_selinux() {
  if (is_selinux_enabled() != 1)
    return {{kSelinux, Status::kOk, "off, so jobs of one user can reach each other's files"}};
  if (!labels::policy_is_loaded())
    return {{kSelinux, Status::kWarn, "on, but Bobbin's module is not loaded, so it confines nothing",
             text(command_to_reinstall(), " && ", fix::set_up())}};
  if (security_getenforce() == 0)
    return {{kSelinux, Status::kWarn, "permissive, so what Bobbin's policy denies is only logged",
             "setenforce 1"}};
  Findings findings = {{kSelinux, Status::kOk, "enforcing, with Bobbin's module"}};
  for (const char* domain : kDomains) {
    if (is_permissive(domain))
      findings.push_back(
          {kSelinux, Status::kWarn, text(domain, " is permissive"), text("semanage permissive -d ", domain)});
  }
  return findings;
}

Findings check_labels(const Node& node) {
  Findings findings;
  for (const Expectation& expected : expected_files(node.service, node.settings)) {
    if (access(expected.path.c_str(), F_OK) == 0 && lacks_label(expected))
      findings.push_back({kSelinux, Status::kFail,
                          text(expected.path, " does not have the type ", expected.type), fix::set_up()});
  }
  return findings;
}

std::optional<Finding> check_shared_label(const std::string& directory) {
  if (access(directory.c_str(), F_OK) < 0 || !lacks_label({.path = directory, .type = labels::kShared}))
    return std::nullopt;
  return Finding{kSelinux, Status::kFail, text(directory, " does not have the type ", labels::kShared),
                 command_to_share(directory)};
}

Findings check_domain_of_daemon(pid_t pid) {
  char* found = nullptr;
  if (!labels::policy_is_loaded() || getpidcon_raw(pid, &found) < 0) return {};
  const std::string context = found;
  freecon(found);
  if (context.find(":bobbind_t:") != std::string::npos) return {};
  return {{kSelinux, Status::kFail, text("the daemon runs as ", context, ", outside its domain"),
           fix::restart_daemon()}};
}

Findings explain_denials() {
  if (!labels::policy_is_loaded()) return {};
  Findings findings;
  for (const Denial& denial : latest_denials(kernel_log() + "\n" + end_of_audit_log()))
    findings.push_back({kSelinux, Status::kWarn, denial.explanation, denial.fix});
  return findings;
}

}  // namespace bobbin::admin
