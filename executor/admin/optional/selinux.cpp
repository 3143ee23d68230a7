#include <selinux/selinux.h>

#include "executor/admin/optional.h"

namespace bobbin::admin::selinux {

Result<> check_built_in() { return {}; }
bool is_on() { return is_selinux_enabled() == 1; }
bool is_enforcing() { return security_getenforce() != 0; }

bool is_permissive(const char* domain) {
  const std::string context = text("system_u:system_r:", domain, ":s0");
  av_decision decision{};
  return security_compute_av_flags(context.c_str(), context.c_str(), string_to_security_class("process"), 0,
                                   &decision) == 0 &&
         (decision.flags & SELINUX_AVD_FLAGS_PERMISSIVE) != 0;
}

Result<> set_type(const Fd& file, std::string_view type) {
  return check(fsetfilecon(file.get(), text("system_u:object_r:", type, ":s0").c_str()), "set the type ",
               type);
}

}  // namespace bobbin::admin::selinux
