#include "executor/admin/optional.h"

namespace bobbin::admin {

Result<> make_through_libcgroup(const cgroups::Hierarchy& /*hierarchy*/, const std::string& /*path*/,
                                uid_t /*uid*/, gid_t /*gid*/) {
  return {};
}

}  // namespace bobbin::admin
