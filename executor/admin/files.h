// The owner, mode and SELinux type of each file of a node. `setup` applies this table, and `doctor` checks
// it.
#pragma once

#include "common/fd.h"
#include "executor/accounts/accounts.h"
#include "executor/admin/packages.h"
#include "executor/settings/settings.h"

namespace bobbin::admin {

struct Expectation {
  std::string path;
  bool directory = false;
  uid_t uid = 0;
  gid_t gid = 0;
  mode_t mode = 0;
  std::string_view type;  // selinux/bobbin.fc.in says the same, for when the system is relabelled
};

// Parents come before their children.
std::vector<Expectation> expected_files(const Service& service, const Settings& settings);

// Fails if a file that is as `found` must not simply be given the expected owner and mode.
Result<> check_may_be_taken(const Expectation& expected, const struct stat& found);

// False where Bobbin's SELinux module is not loaded.
bool lacks_label(const Expectation& expected);
// Says whether it changed the label.
Result<bool> apply_label(const Fd& file, const Expectation& expected);

// In one step, even across a power cut. Only root can read the new file, until its expectation is applied.
Result<> replace_file(const std::string& path, std::string_view content);

}  // namespace bobbin::admin
