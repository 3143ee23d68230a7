#include "helper/shared/users.h"

#include <grp.h>
#include <pwd.h>
#include <strings.h>

#include <algorithm>
#include <climits>

#include "common/ids.h"
#include "common/paths.h"

namespace bobbin::helper {
namespace {

constexpr uint32_t kDefaultMinUid = 1000;
constexpr std::string_view kDefaultBans = "yarn,mapred,hdfs,bin";

Result<std::vector<gid_t>> groups_of(const Account& account) {
  int count = 64;
  std::vector<gid_t> groups;
  do {
    if (count > NGROUPS_MAX)
      return fail(Cause::kUser, "user ", quote(account.name), " is in more than ", NGROUPS_MAX, " groups");
    groups.resize(std::max<size_t>(count, groups.size() + 1));
    count = static_cast<int>(groups.size());
  } while (getgrouplist(account.name.c_str(), account.gid, groups.data(), &count) < 0);
  groups.resize(count);
  return groups;
}

Result<Account> look_up(const std::string& name) {
  TRY(check_user_name(name));
  const passwd* entry = getpwnam(name.c_str());
  if (entry == nullptr)
    return fail(Cause::kUser, "unknown user ", quote(name), ": no such account on this node");
  // To the kernel an id of -1 means "leave it as it is", which here would be root.
  if (entry->pw_uid == 0 || entry->pw_uid == uid_t(-1) || entry->pw_gid == gid_t(-1)) {
    return fail(Cause::kUser, "user ", quote(name),
                " is refused: Bobbin never acts as root; name an ordinary user");
  }
  Account account{entry->pw_name, entry->pw_dir, entry->pw_uid, entry->pw_gid, {}};
  account.groups = TRY(groups_of(account));
  return account;
}

// SSSD may answer for `name` with `name@domain`. While it is down, that form is all there is to go by.
bool has_uid_of(const std::string& name, const Account& account) {
  errno = 0;
  if (const passwd* entry = getpwnam(name.c_str())) return entry->pw_uid == account.uid;
  return errno != 0 && errno != ENOENT &&
         strncasecmp(account.name.c_str(), text(name, "@").c_str(), name.size() + 1) == 0;
}

// Directory services ignore case, and a uid may have aliases, so the uid and its own name are compared too.
Result<> check_not_banned(const Config& config, const Account& account) {
  const auto configured = config.get(kTopSection, "banned.users");
  const passwd* owner = getpwuid(account.uid);
  if (owner == nullptr)
    return fail(Cause::kUser, "user ", quote(account.name), " is refused: the look-up of uid ", account.uid,
                " failed, so a ban cannot be ruled out");
  const std::string uids_name = owner->pw_name;
  auto is_called = [&](const std::string& name) {
    return strcasecmp(name.c_str(), account.name.c_str()) == 0 ||
           strcasecmp(name.c_str(), uids_name.c_str()) == 0 || has_uid_of(name, account);
  };
  if (is_called(config.cache_user()))
    return fail(Cause::kUser, "user ", quote(account.name),
                " is refused: it is the cache account (cache.user)");
  for (const auto& name : configured ? config.list(kTopSection, "banned.users") : split(kDefaultBans, ',')) {
    if (name.find_first_of(" \t") != std::string::npos && getpwnam(name.c_str()) == nullptr)
      return config.reject(kTopSection, "banned.users", "names with commas between them");
    if (!is_called(name)) continue;
    if (configured)
      return fail(Cause::kUser, "user ", quote(account.name), " is banned by banned.users in ",
                  paths::config_file());
    return fail(Cause::kUser, "user ", quote(account.name), " is banned by default (", kDefaultBans,
                "); banned.users in ", paths::config_file(), " replaces the defaults");
  }
  return {};
}

Result<> check_uid(const Config& config, const Account& account) {
  const uint32_t minimum = TRY(config.number(kTopSection, "min.user.id", kDefaultMinUid));
  if (account.uid >= minimum ||
      std::ranges::any_of(config.list(kTopSection, "allowed.system.users"), [&](const std::string& name) {
        const passwd* entry = getpwnam(name.c_str());
        return entry != nullptr && entry->pw_uid == account.uid;
      }))
    return {};
  return fail(Cause::kUser, "user ", quote(account.name), " has uid ", account.uid, ", below min.user.id (",
              minimum, "); allowed.system.users in ", paths::config_file(), " can exempt it");
}

}  // namespace

Result<Service> identify_service(const Config& config, uid_t caller) {
  const std::string name = TRY(config.require(kBobbinSection, "service.user"));
  const Account account = TRY(blame(Cause::kConfiguration, context(look_up(name), "service.user")));
  if (account.uid != caller)
    return fail(Cause::kDenied, "bobbin-helper serves only the service account ", quote(name), ", not uid ",
                caller);
  const group* shared = getgrnam(TRY(config.require(kTopSection, kGroupKey)).c_str());
  if (shared == nullptr || !contains(account.groups, shared->gr_gid)) {
    return config.reject(kTopSection, kGroupKey, text("a group that ", name, " is in"));
  }
  return Service{account, shared->gr_gid};
}

Result<Account> cache_account(const Service& service) {
  auto account =
      context(look_up(TRY(Config::load()).cache_user()), "the cache account (`bobbin setup` makes it)");
  if (account && account->uid == service.account.uid)
    return fail(Cause::kConfiguration, "cache.user must not be the service account");
  if (account) account->groups.clear();
  return account;
}

Result<PermittedUser> PermittedUser::check(const std::string& name) {
  const Config config = TRY(Config::load());
  Account account = TRY(look_up(name));
  TRY(check_not_banned(config, account));
  TRY(check_uid(config, account));
  return PermittedUser(std::move(account));
}

Result<PermittedUser> PermittedUser::check_again(const std::string& name, uid_t uid) {
  PermittedUser user = TRY(check(name));
  if (user.account().uid != uid)
    return fail(Cause::kUser, "user ", quote(name), " no longer has the uid that runs the container");
  return user;
}

}  // namespace bobbin::helper
