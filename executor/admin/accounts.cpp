#include "executor/admin/accounts.h"

#include <grp.h>
#include <pwd.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <climits>

#include "common/ids.h"
#include "common/paths.h"
#include "common/process.h"

namespace bobbin::admin {
namespace {

bool is_member(const Service& service) {
  std::vector<gid_t> groups(NGROUPS_MAX);
  int count = NGROUPS_MAX;
  getgrouplist(service.user.c_str(), service.gid, groups.data(), &count);
  groups.resize(std::min(count, NGROUPS_MAX));
  return contains(groups, service.group_id);
}

Result<> run_program(const std::vector<std::string>& command) {
  pid_t child = 0;
  const std::vector<std::string> environment = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin"};
  const int failure = posix_spawn(&child, command[0].c_str(), nullptr, nullptr, c_strings(command).data(),
                                  c_strings(environment).data());
  if (failure != 0) return fail_with_errno(failure, "execute ", command[0]);
  int status = 0;
  TRY(check(waitpid(child, &status, 0), "wait for ", command[0]));
  if (status != 0) return fail("`", join(command, " "), "` failed with status ", shell_status(status));
  return {};
}

}  // namespace

Result<Service> look_up_service(const std::string& user, const std::optional<std::string>& group) {
  const passwd* account = getpwnam(user.c_str());
  if (account == nullptr)
    return fail(Cause::kConfiguration, "the service account ", quote(user),
                " does not exist: run `bobbin setup` as root");
  if (account->pw_uid == 0)
    return fail(Cause::kConfiguration,
                "the service account cannot be root: run `bobbin setup --service-user NAME`");
  Service service{account->pw_name, account->pw_uid, account->pw_gid};
  const struct group* shared = group ? getgrnam(group->c_str()) : getgrgid(service.gid);
  if (shared == nullptr) {
    const std::string name = printable(group.value_or(user));
    return fail(Cause::kConfiguration, kGroupKey, " needs the group ", quote(name),
                ", which does not exist: run `groupadd --system ", name, "`");
  }
  service.group = shared->gr_name;
  service.group_id = shared->gr_gid;
  if (service.group_id == 0)
    return fail(Cause::kConfiguration, kGroupKey, " cannot be root's group: name another in ",
                paths::config_file());
  if (!is_member(service)) {
    return fail(Cause::kConfiguration, service.user, " is not in the group ", service.group, " that ",
                kGroupKey, " names: run `usermod -aG ", service.group, " ", service.user, "`");
  }
  return service;
}

Result<Service> configured_service(const Config& config) {
  const std::string user = TRY(config.require(kBobbinSection, "service.user"));
  return look_up_service(user, TRY(config.require(kTopSection, kGroupKey)));
}

Result<> check_cache_account(const std::string& user, const Service& service) {
  const passwd* account = getpwnam(user.c_str());
  if (account == nullptr)
    return fail(Cause::kConfiguration, "the cache account ", quote(user),
                " does not exist: run `bobbin setup`");
  if (account->pw_uid != 0 && account->pw_uid != service.uid) return {};
  return fail(Cause::kConfiguration, "cache.user in ", paths::config_file(),
              " must be an account of its own, and neither root nor the service account");
}

Result<bool> make_account_if_missing(const std::string& user, const std::optional<std::string>& group) {
  TRY(check_user_name(user));
  if (getpwnam(user.c_str()) != nullptr) return false;
  if (group && getgrnam(group->c_str()) == nullptr)
    TRY(run_program({"/usr/sbin/groupadd", "--system", "--", *group}));
  std::vector<std::string> command = {"/usr/sbin/useradd", "--system", "--no-create-home", "--home-dir",
                                      "/nonexistent",      "--shell",  "/usr/sbin/nologin"};
  const bool group_exists = group || getgrnam(user.c_str()) != nullptr;
  command.insert(command.end(),
                 {group_exists ? "--gid=" + group.value_or(user) : "--user-group", "--", user});
  TRY(run_program(command));
  return true;
}

Result<> become_service(const Service& service) {
  TRY(check(initgroups(service.user.c_str(), service.gid), "set the groups of ", service.user));
  TRY(check(setresgid(service.gid, service.gid, service.gid), "become group ", service.gid));
  TRY(check(setresuid(service.uid, service.uid, service.uid), "become ", service.user));
  if (setuid(0) == 0) return fail("root could be regained after becoming ", service.user);
  return {};
}

}  // namespace bobbin::admin
