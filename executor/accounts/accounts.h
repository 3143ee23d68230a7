// The service account, as the administrator's tools see it.
#pragma once

#include <sys/types.h>

#include "common/config.h"

namespace bobbin::admin {

struct Service {
  std::string user;
  uid_t uid = 0;
  gid_t gid = 0;
  std::string group;  // the NodeManager's; it may run the helper and read the configuration
  gid_t group_id = 0;
};

// With no `group`, the user's primary one.
Result<Service> look_up_service(const std::string& user, const std::optional<std::string>& group);
Result<Service> configured_service(const Config& config);
Result<> check_cache_account(const std::string& user, const Service& service);

// Says whether it had to.
Result<bool> make_account_if_missing(const std::string& user, const std::optional<std::string>& group);

// From root, for good.
Result<> become_service(const Service& service);

}  // namespace bobbin::admin
