#include <libcgroup.h>

#include <memory>

#include "executor/admin/optional.h"

namespace bobbin::admin {

Result<> make_through_libcgroup(const cgroups::Hierarchy& hierarchy, const std::string& path, uid_t uid,
                                gid_t gid) {
  const auto checked = [](int code) {
    return code == 0 ? Result<>() : fail("libcgroup: ", cgroup_strerror(code));
  };
  std::vector<std::string> controllers = hierarchy.controllers;
  std::erase_if(controllers, [](const std::string& each) { return !contains(cgroups::kControllers, each); });
  if (controllers.empty()) return {};
  TRY(checked(cgroup_init()));
  const auto release = [](cgroup* held) { cgroup_free(&held); };
  const std::unique_ptr<cgroup, decltype(release)> group(cgroup_new_cgroup(path.c_str()), release);
  for (const std::string& name : controllers) {
    if (cgroup_add_controller(group.get(), name.c_str()) == nullptr)
      return fail("libcgroup: cannot add ", name);
  }
  TRY(checked(cgroup_set_uid_gid(group.get(), uid, gid, uid, gid)));
  cgroup_set_permissions(group.get(), 0755, 0644, 0644);
  return checked(cgroup_create_cgroup(group.get(), 0));
}

}  // namespace bobbin::admin
