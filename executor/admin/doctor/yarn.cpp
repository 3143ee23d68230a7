// What would keep a NodeManager from working with Bobbin.
#include <algorithm>
#include <filesystem>

#include "common/devices.h"
#include "common/directory.h"
#include "common/environment.h"
#include "common/paths.h"
#include "common/process.h"
#include "common/trusted_path.h"
#include "executor/admin/doctor/fixes.h"
#include "executor/admin/doctor/probe.h"
#include "executor/hadoop/site.h"

namespace bobbin::admin {
namespace {

constexpr const char* kYarn = "yarn";
constexpr auto kSiteReadingLimit = std::chrono::seconds(10);

using hadoop::Entry;

struct SiteFile {
  std::string path;  // empty if there is none
  std::vector<Entry> properties;
  BOBBIN_FIELDS(path, properties)
};

void check_waivers(const Config& config, Findings& findings) {
  if (config.has_runc())
    findings.push_back(
        {kYarn, Status::kWarn,
         "runc containers are on, so the service account can have the kernel mount any squashfs"});
  if (config.has_traffic_control())
    findings.push_back({kYarn, Status::kWarn,
                        "traffic control is on, so the service account can slow down any network card"});
}

void check_modules(const Config& config, Findings& findings) {
  for (const char* module : names_of(DeviceModule{})) {
    if (!config.enabled(module, kModuleEnabledKey)) continue;
    findings.push_back(
        {kYarn, Status::kFail,
         text(paths::config_file(), ": [", module, "] is enabled, and needs yarn-hierarchy in [cgroups]"),
         fix::edit_config()});
  }
}

Result<> check_hierarchy(const Node& node, Findings& findings) {
  const auto path = TRY(node.config.yarn_hierarchy());
  if (!path) check_modules(node.config, findings);
  if (!path) return {};
  std::vector<std::string> unprepared;
  for (const cgroups::Hierarchy& each : node.layout) {
    const auto status =
        each.open(*path).and_then([](const auto& cgroup) { return cgroup.directory().status(); });
    if (!each.has(cgroups::kSystemds) && (!status || status->st_uid != node.service.uid))
      unprepared.push_back(each.mount);
  }
  if (unprepared.empty()) return {};
  findings.push_back({kYarn, Status::kWarn,
                      text(node.service.user, " has no cgroup ", *path, " in ", join(unprepared, ", ")),
                      fix::set_up()});
  return {};
}

// The NodeManager's environment cannot be seen from here, so this is the caller's, and then the usual places.
std::vector<std::string> site_directories() {
  std::vector<std::string> directories;
  for (const auto& [name, beneath] :
       {std::pair{"YARN_CONF_DIR", ""}, {"HADOOP_CONF_DIR", ""}, {"HADOOP_HOME", "/etc/hadoop"}}) {
    if (const std::string value = environment_variable(name); !value.empty())
      directories.push_back(value + beneath);
  }
  directories.insert(directories.end(), {paths::kConfigDirectory, "/etc/hadoop/conf", "/etc/hadoop"});
  return directories;
}

Result<SiteFile> read_site() {
  for (const auto& directory : site_directories()) {
    const std::string path = directory + "/yarn-site.xml";
    const auto xml = open_path(path, O_RDONLY | O_NONBLOCK).and_then([](const Fd& file) {
      return read_all(file, hadoop::kMaxSiteBytes);
    });
    if (!xml) continue;
    auto properties = TRY(context(hadoop::parse_site(*xml), path));
    return SiteFile{path, std::move(properties)};
  }
  return SiteFile{};
}

// It is empty or a NodeManager's, and no one but root can have put it there.
bool may_be_handed_over(const std::string& directory) {
  auto entries = open_trusted(split_path(directory).parent, O_PATH)
                     .and_then([&](const Fd&) { return open_path(directory, kDirectory | O_NOFOLLOW); })
                     .and_then(read_directory);
  if (!entries) return false;
  std::erase_if(*entries, [](const DirectoryEntry& each) { return each.name == "lost+found"; });
  return entries->empty() || std::ranges::any_of(*entries, [](const DirectoryEntry& each) {
           return each.name == "usercache" || each.name.starts_with("application_");
         });
}

class SiteCheck {
 public:
  SiteCheck(SiteFile file, const Node& node)
      : path_(std::move(file.path)),
        settings_(std::move(file.properties)),
        service_(node.service),
        config_(node.config) {}

  Findings run() {
    check_runtimes();
    check_mounting();
    for (const auto& directory : directories("local-dirs")) {
      check_owner(directory);
      if (auto noexec = check_mount_option(directory, "noexec", "no YARN container can start there"))
        fault(noexec->message, noexec->fix);
    }
    for (const auto& directory : directories("log-dirs")) check_owner(directory);
    for (const char* key : {"local-dirs", "log-dirs"}) {
      for (const auto& directory : directories(key)) {
        if (auto unlabelled = check_shared_label(directory)) fault(unlabelled->message, unlabelled->fix);
      }
    }
    if (findings_.empty())
      findings_.push_back({kYarn, Status::kOk, path_ + " asks for nothing that Bobbin lacks"});
    for (Finding& each : check_preemption(site())) findings_.push_back(std::move(each));
    return findings_;
  }

  YarnSite site() const {
    std::error_code error;
    const bool ours = std::filesystem::equivalent(setting("linux-container-executor.path"),
                                                  paths::program("container-executor"), error);
    YarnSite site{path_, ours, directories("local-dirs"), directories("log-dirs")};
    for (const Entry& each : settings_) site.settings[each.name] = each.value;
    return site;
  }

 private:
  // As in Hadoop, the last occurrence of a name wins.
  std::string setting(std::string_view name) const {
    const auto found = std::ranges::find(settings_.rbegin(), settings_.rend(),
                                         text("yarn.nodemanager.", name), &Entry::name);
    return found != settings_.rend() ? found->value : "";
  }

  std::vector<std::string> directories(std::string_view name) const {
    std::vector<std::string> plain;
    for (std::string each : split(setting(name), ',')) {
      if (each.starts_with("file:")) each.erase(0, each.starts_with("file://") ? 7 : 5);
      while (each.size() > 1 && each.ends_with('/')) each.pop_back();
      if (each.starts_with('/') && !contains(each, '$')) plain.push_back(each);
    }
    return plain;
  }

  // It is a failure only if this NodeManager calls this install. Whoever may write the file chooses the
  // directories, and so would choose what root's command does.
  void fault(const std::string& message, const std::string& fix = "") {
    const bool withheld = !fix.empty() && !open_trusted(path_, O_PATH);
    findings_.push_back(
        {kYarn, site().calls_bobbin ? Status::kFail : Status::kWarn,
         text(path_, ": ", message,
              withheld ? "; no command is given, since not only root may change that file" : ""),
         withheld ? "" : fix});
  }

  void check_runtimes() {
    if (strcasecmp(setting("resource.network.enabled").c_str(), "true") == 0 &&
        !config_.has_traffic_control())
      fault("yarn.nodemanager.resource.network.enabled needs feature.tc.enabled=true in " +
            paths::config_file());
    for (const auto& runtime : split(setting("runtime.linux.allowed-runtimes"), ',')) {
      if (strcasecmp(runtime.c_str(), "runc") != 0 || config_.has_runc()) continue;
      findings_.push_back({kYarn, Status::kWarn,
                           text(path_, ": yarn.nodemanager.runtime.linux.allowed-runtimes has ", runtime,
                                ", which needs module.enabled=true under [runc] in ", paths::config_file())});
    }
  }

  void check_mounting() {
    if (strcasecmp(setting("linux-container-executor.cgroups.mount").c_str(), "true") != 0) return;
    findings_.push_back(
        {kYarn, Status::kWarn,
         text(path_,
              ": yarn.nodemanager.linux-container-executor.cgroups.mount is on, but Bobbin mounts nothing: "
              "after each boot the controllers must be mounted, and `bobbin setup` run with yarn-hierarchy "
              "set in [cgroups]")});
  }

  // The NodeManager makes one that is missing.
  void check_owner(const std::string& directory) {
    struct stat status {};
    if (stat(directory.c_str(), &status) < 0 || status.st_uid == service_.uid) return;
    fault(text(directory, " belongs to uid ", status.st_uid, ", not to the service account ", service_.user),
          may_be_handed_over(directory)
              ? text("chown -h ", shell_word(service_.user), " ", shell_word(directory))
              : "");
  }

  std::string path_;
  std::vector<Entry> settings_;
  const Service& service_;
  const Config& config_;
  Findings findings_;
};

Result<SiteFile> find_site(const Node& node) {
  return as_service<SiteFile>(node, {kYarn, "yarn-site.xml is read", kSiteReadingLimit}, read_site);
}

Findings check_site(const Node& node) {
  auto file = find_site(node);
  if (!file) return {{kYarn, Status::kWarn, "yarn-site.xml could not be read: " + file.error().message}};
  return file->path.empty() ? Findings() : SiteCheck(std::move(*file), node).run();
}

}  // namespace

std::optional<YarnSite> find_yarn_site(const Node& node) {
  SiteFile file = find_site(node).value_or(SiteFile{});
  if (file.path.empty()) return std::nullopt;
  return SiteCheck(std::move(file), node).site();
}

Findings check_yarn(const Node& node) {
  Findings findings = check_site(node);
  check_waivers(node.config, findings);
  if (const auto checked = check_hierarchy(node, findings); !checked)
    findings.push_back(fix::bad_line(kYarn, checked.error()));
  return findings;
}

}  // namespace bobbin::admin
