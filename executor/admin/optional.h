// What bobbin-admin asks of libraries that a build may lack. The Makefile links one of two files from
// executor/admin/optional for each.
#pragma once

#include "cgroups/layout.h"

namespace bobbin::admin {

// Does nothing in a build without libcgroup.
Result<> make_through_libcgroup(const cgroups::Hierarchy& hierarchy, const std::string& path, uid_t uid,
                                gid_t gid);

namespace selinux {

// Fails in a build without SELinux.
Result<> check_built_in();
bool is_on();
bool is_enforcing();
bool is_permissive(const char* domain);
Result<> set_type(const Fd& file, std::string_view type);

}  // namespace selinux
}  // namespace bobbin::admin
