#include <unistd.h>

#include "executor/admin/optional.h"

namespace bobbin::admin::selinux {

Result<> check_built_in() { return fail("this Bobbin was built without SELinux"); }
bool is_on() { return access("/sys/fs/selinux/enforce", F_OK) == 0; }
bool is_enforcing() { return false; }
bool is_permissive(const char* /*domain*/) { return false; }
Result<> set_type(const Fd& /*file*/, std::string_view /*type*/) { return check_built_in(); }

}  // namespace bobbin::admin::selinux
