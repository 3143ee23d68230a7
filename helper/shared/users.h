// Who the helper serves, and whom it will act as. A look-up can block, so only a forked child makes one
// once the helper is serving.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/config.h"

namespace bobbin::helper {

struct Account {
  std::string name;
  std::string home;
  uid_t uid = -1;
  gid_t gid = -1;
  std::vector<gid_t> groups;
  BOBBIN_FIELDS(name, home, uid, gid, groups)
};

struct Service {
  Account account;
  gid_t shared_group = -1;  // the NodeManager's, which users' directories get so that it can read logs
  BOBBIN_FIELDS(account, shared_group)
};

// Fails unless `caller` is the service account that the configuration names.
Result<Service> identify_service(const Config& config, uid_t caller);

// Owns the public cache. It is neither the service account nor a permitted user, and has no further groups.
Result<Account> cache_account(const Service& service);

// The only kind of account that a job or a worker runs as.
class PermittedUser {
 public:
  // Reads the configuration afresh, so that a ban takes effect at once.
  static Result<PermittedUser> check(const std::string& name);
  // The one that a container was launched as, if that name is still permitted and still has that uid.
  static Result<PermittedUser> check_again(const std::string& name, uid_t uid);
  const Account& account() const { return account_; }
  std::vector<std::string> login_environment() const {
    return {"USER=" + account_.name, "LOGNAME=" + account_.name, "HOME=" + account_.home};
  }

 private:
  explicit PermittedUser(Account account) : account_(std::move(account)) {}
  Account account_;
};

}  // namespace bobbin::helper
