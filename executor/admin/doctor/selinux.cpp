// Whether SELinux confines Bobbin's parts, and what it has denied them.
#include <sys/klog.h>
#include <unistd.h>

#include "common/labels.h"
#include "executor/admin/denials.h"
#include "executor/admin/doctor/doctor.h"
#include "executor/admin/doctor/fixes.h"
#include "executor/admin/optional.h"

namespace bobbin::admin {
namespace {

constexpr const char* kSelinux = "selinux";
constexpr off_t kLogBytesRead = 8 << 20;
constexpr int kReadAllOfKernelLog = 3;
constexpr auto kDomains =
    std::to_array({"bobbind_t", "bobbin_helper_t", "bobbin_monitor_t", "bobbin_worker_t", "bobbin_mover_t",
                   "bobbin_criu_t", "bobbin_docker_t", "bobbin_container_t", "bobbin_restored_t"});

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
  if (!selinux::is_on())
    return {{kSelinux, Status::kOk, "off, so jobs of one user can reach each other's files"}};
  if (const auto built = selinux::check_built_in(); !built)
    return {{kSelinux, Status::kWarn, "on, but " + built.error().message}};
  if (!labels::policy_is_loaded())
    return {{kSelinux, Status::kWarn, "on, but Bobbin's module is not loaded, so it confines nothing",
             text(command_to_load_module(), " && ", fix::set_up())}};
  if (!selinux::is_enforcing())
    return {{kSelinux, Status::kWarn, "permissive, so what Bobbin's policy denies is only logged",
             "setenforce 1"}};
  Findings findings = {{kSelinux, Status::kOk, "enforcing, with Bobbin's module"}};
  for (const char* domain : kDomains) {
    if (selinux::is_permissive(domain))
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
  if (!labels::policy_is_loaded()) return {};
  std::string context = read_or_nothing(text("/proc/", pid, "/attr/current"));
  std::erase(context, '\0');
  if (context.empty()) return {};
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
