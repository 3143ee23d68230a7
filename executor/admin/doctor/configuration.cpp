// Whether container-executor.cfg can be read, and its settings have the effect that was meant.
#include <grp.h>
#include <pwd.h>
#include <seccomp.h>
#include <unistd.h>

#include <algorithm>

#include "common/isolation.h"
#include "common/paths.h"
#include "executor/admin/doctor/doctor.h"
#include "executor/admin/doctor/fixes.h"
#include "executor/client/configuration.h"

namespace bobbin::admin {
namespace {

constexpr const char* kConfiguration = "configuration";
constexpr const char* kConfinement = "confinement";

// These only tune the node. Another key's default might weaken it, or lose containers or their output.
bool has_harmless_default(const std::string& key) {
  const auto tuning =
      std::to_array<std::string_view>({"pause.reclaim", "queue.max", "cache.size", "localize.parallel",
                                       "localize.tries", "relocate.parallel"});
  return contains(kBobbinKeys, key) && (key.ends_with(".ms") || contains(tuning, key));
}

Finding explain_unreadable(const Error& error) {
  if (access(paths::config_file().c_str(), F_OK) < 0 && errno == ENOENT) {
    const std::string trust = fix::make_trusted(paths::kConfigDirectory);
    return {kConfiguration, Status::kFail, error.message,
            trust.empty() ? fix::set_up() : text(trust, " && ", fix::set_up())};
  }
  if (const std::string trust = fix::make_trusted(paths::config_file()); !trust.empty())
    return {kConfiguration, Status::kFail, error.message + "; read the file before you trust it again",
            trust};
  if (access(paths::config_file().c_str(), R_OK) < 0)
    return {kConfiguration, Status::kFail, error.message, fix::ask_as_root()};
  return fix::bad_line(kConfiguration, error);
}

Finding explain_setting(const Config& config, const Error& error) {
  const auto entry = std::ranges::find(config.entries(), fix::line_in(error), &Config::Entry::line);
  if (entry == config.entries().end() || !has_harmless_default(entry->key))
    return fix::bad_line(kConfiguration, error);
  return {kConfiguration, Status::kFail, error.message + "; correct it, or go back to the default",
          fix::comment_out(*entry)};
}

// A running daemon keeps the groups that it started with.
std::string mend_service_account(const Config& config) {
  const auto user = config.get(kBobbinSection, "service.user");
  const auto group = config.get(kTopSection, kGroupKey);
  const passwd* account = user ? getpwnam(user->c_str()) : nullptr;
  if (!user || !group || account == nullptr) return fix::set_up();
  const struct group* shared = getgrnam(group->c_str());
  if (account->pw_uid == 0 || (shared != nullptr && shared->gr_gid == 0)) return fix::edit_config();
  return text(shared == nullptr ? text("groupadd --system -- ", shell_word(*group), " && ") : "",
              "usermod -aG ", shell_word(*group), " -- ", shell_word(*user), " && ", fix::set_up(), " && ",
              fix::restart_daemon());
}

void check_keys(const Config& config, Findings& findings) {
  if (const auto minimum = config.number(kTopSection, "min.user.id", 0); !minimum)
    findings.push_back(fix::bad_line(kConfiguration, minimum.error()));
  for (const auto& entry : config.entries()) {
    const bool repeated = entry.key == "min.user.id" && config.get(entry.section, entry.key) != entry.value;
    const bool unknown = entry.section == kBobbinSection && !contains(kBobbinKeys, entry.key);
    if (!repeated && !unknown) continue;
    findings.push_back(
        {kConfiguration, Status::kWarn,
         text(paths::config_file(), ": line ", entry.line, ": ", quote(entry.key),
              repeated ? " has another value further up" : " is not a key of [bobbin]", ", and is ignored"),
         fix::edit_config(entry.line)});
  }
}

std::string edit_key(const Config& config, std::string_view key) {
  return fix::edit_config(fix::line_in(config.reject(kBobbinSection, key, "").value()));
}

void check_filter(const Node& node, Findings& findings) {
  for (const char* key : {"seccomp.deny", "seccomp.allow"}) {
    for (const std::string& name : node.config.list(kBobbinSection, key)) {
      if (seccomp_syscall_resolve_name(name.c_str()) == __NR_SCMP_ERROR)
        findings.push_back({kConfinement, Status::kFail,
                            text(key, " names ", quote(name), ", which is no system call"),
                            edit_key(node.config, key)});
    }
  }
  if (node.config.get(kBobbinSection, "seccomp.deny") && node.settings.yarn_isolation == Isolation::kHadoop)
    findings.push_back(
        {kConfinement, Status::kWarn, "seccomp.deny does not reach YARN's containers, which have no filter",
         text(fix::set_key(node.config, "yarn.isolation", "standard"), " && ", fix::restart_daemon())});
}

}  // namespace

// Each step needs the one before, so the first failure ends it.
std::optional<Node> read_node(Findings& findings) {
  const auto give_up = [&](Finding finding) {
    findings.push_back(std::move(finding));
    return std::nullopt;
  };
  const auto config = client::read_config();
  if (!config) return give_up(explain_unreadable(config.error()));
  check_keys(*config, findings);
  const auto settings = Settings::from(*config);
  if (!settings) return give_up(explain_setting(*config, settings.error()));
  const auto service = configured_service(*config);
  if (!service)
    return give_up({kConfiguration, Status::kFail, service.error().message, mend_service_account(*config)});
  findings.push_back(
      {kConfiguration, Status::kOk, text(paths::config_file(), ", service account ", service->user)});
  return Node{*config, *settings, *service};
}

Findings check_confinement(const Node& node) {
  const auto least = least_isolation(node.config);
  if (!least) return {fix::bad_line(kConfinement, least.error())};
  Findings findings = {{kConfinement, Status::kOk, text("the least isolation is ", name_of(*least))}};
  if (node.settings.yarn_isolation < *least)
    findings.push_back(
        {kConfinement, Status::kWarn,
         text("yarn.isolation is ", name_of(node.settings.yarn_isolation),
              ", below isolation.minimum, so YARN's containers are refused"),
         *least == Isolation::kStandard
             ? text(fix::set_key(node.config, "yarn.isolation", "standard"), " && ", fix::restart_daemon())
             : ""});
  check_filter(node, findings);
  return findings;
}

Findings check_audit(const Node& node) {
  const std::string directory = text(paths::kStateDirectory, "/audit");
  Findings findings;
  if (auto finding = check_trusted("audit", directory)) findings.push_back(std::move(*finding));
  if (struct stat found{};
      findings.empty() && stat(directory.c_str(), &found) == 0 && (found.st_mode & 077) != 0)
    findings.push_back({"audit", Status::kFail, "others than root may enter " + directory,
                        "chmod 700 " + shell_word(directory)});
  if (access((directory + "/lost").c_str(), F_OK) == 0)
    findings.push_back(
        {"audit", Status::kWarn, text("lines are being lost: free space on the disk of ", directory)});
  struct stat status {};
  const auto syslog = node.config.get(kBobbinSection, "audit.syslog");
  if (syslog && (stat(syslog->c_str(), &status) < 0 || !S_ISSOCK(status.st_mode)))
    findings.push_back(
        {"audit", Status::kWarn,
         text("audit.syslog is ", quote(*syslog), ", which is no socket, so syslog gets nothing"),
         edit_key(node.config, "audit.syslog")});
  if (findings.empty()) findings.push_back({"audit", Status::kOk, text("the trail is in ", directory)});
  return findings;
}

}  // namespace bobbin::admin
