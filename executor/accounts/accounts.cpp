#include "executor/accounts/accounts.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <climits>

#include "common/ids.h"
#include "common/paths.h"
#include "executor/accounts/command.h"

namespace bobbin::admin {
namespace {

bool is_member(const Service& service) {
  std::vector<gid_t> groups(NGROUPS_MAX);
  int count = NGROUPS_MAX;
  getgrouplist(service.user.c_str(), service.gid, groups.data(), &count);
  groups.resize(std::min(count, NGROUPS_MAX));
  return contains(groups, service.group_id);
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
    const std::string name = group.value_or(user);
    return fail(Cause::kConfiguration, kGroupKey, " needs the group ", quote(name),
                ", which does not exist: run `groupadd --system ", shell_word(name), "`");
  }
  service.group = shared->gr_name;
  service.group_id = shared->gr_gid;
  if (service.group_id == 0)
    return fail(Cause::kConfiguration, kGroupKey, " cannot be root's group: name another in ",
                paths::config_file());
  if (!is_member(service)) {
    return fail(Cause::kConfiguration, service.user, " is not in the group ", service.group, " that ",
                kGroupKey, " names: run `usermod -aG ", shell_word(service.group), " ",
                shell_word(service.user), "`");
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
    TRY(context(run_command({"/usr/sbin/groupadd", "--system", "--", *group}), "make the group ",
                quote(*group)));
  std::vector<std::string> command = {"/usr/sbin/useradd", "--system", "--no-create-home", "--home-dir",
                                      "/nonexistent",      "--shell",  "/usr/sbin/nologin"};
  const bool group_exists = group || getgrnam(user.c_str()) != nullptr;
  command.insert(command.end(),
                 {group_exists ? "--gid=" + group.value_or(user) : "--user-group", "--", user});
  TRY(context(run_command(command), "make the account ", quote(user)));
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
