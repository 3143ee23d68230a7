// The canary that is launched as a NodeManager would: through container-executor, on each of its disks. It
// has directories of its own there, beside the NodeManager's.
#include <unistd.h>

#include <filesystem>

#include "common/clock.h"
#include "common/paths.h"
#include "executor/admin/doctor/canary.h"

namespace bobbin::admin {
namespace {

class YarnCanary {
 public:
  YarnCanary(std::string user, const std::string& local_dir, const std::string& log_dir)
      : user_(std::move(user)),
        local_(text(local_dir, "/", canary_name())),
        logs_(text(log_dir, "/", canary_name())) {}

  Result<> run() const {
    const auto ran = prepare().and_then([&] { return launch(); });
    (void)client::Client().call_for_container("Remove", api::IdParameters{id()});
    (void)executor({"3", "", user_cache(), text(logs_, "/", application())});
    std::error_code error;
    for (const std::string& own : {local_, logs_}) std::filesystem::remove_all(own, error);
    return ran.map([](const std::string& /*said*/) {});
  }

 private:
  std::string application() const { return text("application_", cluster_, "_0001"); }
  std::string id() const { return text("container_", cluster_, "_0001_01_000001"); }
  std::string user_cache() const { return text(local_, "/usercache/", user_); }

  Result<std::string> executor(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {paths::program("container-executor"), user_, user_});
    return run_command(arguments);
  }

  Result<> prepare() const {
    for (const std::string& path : {local_, local_ + "/usercache", logs_})
      TRY(check(mkdir(path.c_str(), 0755), "make ", path));
    const Fd script = TRY(open_path(local_ + "/script", O_WRONLY | O_CREAT | O_EXCL, 0600));
    const std::string log = text(logs_, "/", application(), "/", id(), "/stdout");
    return write_all(script.get(), text("#!/bin/sh\necho canary >", shell_word(log), "\n"));
  }

  // The script stands in for the tokens too.
  Result<std::string> launch() const {
    const std::string work_dir = text(user_cache(), "/appcache/", application(), "/", id());
    const std::string script = local_ + "/script";
    return executor({"1", application(), id(), work_dir, script, script, "--http", local_ + "/pid", local_,
                     logs_, "cgroups=none"});
  }

  std::string user_;
  std::string local_;
  std::string logs_;
  std::string cluster_ = text(now_ms(), getpid() % 1000);
};

// The NodeManager makes those that are missing when it starts.
std::vector<std::string> existing(std::vector<std::string> directories) {
  std::erase_if(directories,
                [](const std::string& each) { return access(each.c_str(), F_OK) < 0 && errno == ENOENT; });
  return directories;
}

Result<Findings> launch_on_each_disk(const Node& node, const YarnSite& site, const std::string& user) {
  const auto local_dirs = existing(site.local_dirs);
  if (local_dirs.empty())
    return Findings{skipped("yarn", site.path + " names no local directory that exists yet")};
  auto log_dirs = existing(site.log_dirs);
  if (log_dirs.empty()) log_dirs = local_dirs;
  for (size_t disk = 0; disk < std::max(local_dirs.size(), log_dirs.size()); ++disk) {
    const std::string& local = local_dirs[disk % local_dirs.size()];
    const std::string& logs = log_dirs[disk % log_dirs.size()];
    TRY(context(YarnCanary(user, local, logs).run(), "in ", local, " and ", logs));
  }
  return Findings{{"yarn", Status::kOk,
                   text("a canary ran through container-executor in each local and log directory, with ",
                        name_of(node.settings.yarn_isolation), " isolation")}};
}

}  // namespace

Findings try_yarn(const Node& node, const std::string& user) {
  const auto site = find_yarn_site(node);
  if (!site) return {skipped("yarn", "no yarn-site.xml was found; HADOOP_CONF_DIR can name its directory")};
  if (!site->calls_bobbin)
    return {skipped("yarn", text("yarn.nodemanager.linux-container-executor.path in ", site->path, " is not ",
                                 paths::program("container-executor")))};
  const Probe probe{"yarn", "a canary is launched as by the NodeManager", 3 * kCanaryLimit, Alone::kFinishes};
  return findings_of(node, probe, [&] { return launch_on_each_disk(node, *site, user); });
}

}  // namespace bobbin::admin
