#include "executor/admin/files.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "common/labels.h"
#include "common/operation_table.h"
#include "common/paths.h"
#include "executor/accounts/command.h"
#include "executor/admin/optional.h"

namespace bobbin::admin {

// Users pass through the work, log and cache directories to their own, but cannot list them.
std::vector<Expectation> expected_files(const Service& service, const Settings& settings) {
  const uid_t uid = service.uid;
  const gid_t gid = service.group_id;
  const passwd* cache = getpwnam(settings.cache_user.c_str());
  const uid_t cache_uid = cache != nullptr ? cache->pw_uid : 0;
  std::vector<Expectation> files = {
      {paths::program("bobbin"), false, 0, 0, 0755},
      {paths::program("container-executor"), false, 0, 0, 0755},
      {paths::internal_program("bobbin-unit"), false, 0, 0, 0755},
      {paths::program("bobbind"), false, 0, 0, 0755, "bobbind_exec_t"},
      {paths::internal_program("bobbin-mover"), false, 0, 0, 0755, "bobbin_mover_exec_t"},
      {paths::internal_program("bobbin-admin"), false, 0, 0, 0755, "bobbin_admin_exec_t"},
      {paths::internal_program("bobbin-helper"), false, 0, gid, 04750, "bobbin_helper_exec_t"},
      {paths::internal_program("bobbin-filter"), false, 0, 0, 0700, "bobbin_helper_exec_t"},
      {paths::internal_program("bobbin-init"), false, 0, 0, 0755, "bobbin_init_exec_t"},
      {paths::internal_program("bobbin-monitor"), false, 0, 0, 0755, "bobbin_monitor_exec_t"},
      {paths::internal_program("bobbin-worker"), false, 0, 0, 0711, "bobbin_worker_exec_t"},
      {paths::internal_program("bobbin-localizer"), false, 0, 0, 0711, "bobbin_worker_exec_t"},
      {paths::kStateDirectory, true, 0, 0, 0755, "bobbin_var_lib_t"},
      {paths::helper_directory(), true, 0, 0, 0700, "bobbin_helper_state_t"},
      {paths::docker_directory(), true, 0, 0, 0700, "bobbin_helper_state_t"},
      {settings.cache_dir, true, 0, 0, 0755, "bobbin_cache_t"},
      {settings.cache_dir + "/public", true, cache_uid, 0, 0711, "bobbin_cache_t"},
      {settings.cache_dir + "/private", true, uid, gid, 0711, "bobbin_cache_t"},
      {paths::daemon_directory(), true, uid, gid, 0700, "bobbin_state_t"},
      {paths::run_directory(), true, uid, gid, 0755, "bobbin_runtime_t"},
      {settings.work_dir, true, uid, gid, 0711, "bobbin_shared_t"},
      {settings.log_dir, true, uid, gid, 0711, "bobbin_shared_t"},
      {text(paths::kStateDirectory, "/", labels::kTmpDirectory), true, uid, gid, 0711, labels::kShared},
  };
  for (const char* name : {"bobbin-hook", "bobbin-connections", "bobbin-service"}) {
    if (access(paths::internal_program(name).c_str(), F_OK) == 0)
      files.push_back({paths::internal_program(name), false, 0, 0, 0755});
  }
  for (const char* module : names_of(Module{})) {
    if (access(paths::module_program(module).c_str(), F_OK) == 0)
      files.push_back({paths::module_program(module), false, 0, 0, 0700, "bobbin_helper_exec_t"});
  }
  if (labels::policy_is_loaded())
    files.push_back({text(paths::kStateDirectory, "/audit"), true, 0, 0, 0700, "bobbin_audit_t"});
  if (!settings.checkpoints) return files;
  files.insert(files.end(), {{paths::images_directory(), true, 0, 0, 0700, "bobbin_helper_state_t"},
                             {paths::keys_directory(), true, 0, 0, 0755},
                             {paths::cluster_key(), false, 0, 0, 0400, "bobbin_key_t"},
                             {paths::cluster_certificate(), false, 0, 0, 0444},
                             {paths::node_credentials(), false, 0, gid, 0440, "bobbin_credentials_t"}});
  return files;
}

// A directory elsewhere is not taken from its owner unless it is empty: work.dir=/tmp would otherwise break
// the node.
Result<> check_may_be_taken(const Expectation& expected, const struct stat& found) {
  const bool program = !expected.directory && (expected.mode & S_IXUSR) != 0;
  if (program && (found.st_uid != 0 || (found.st_mode & 022) != 0)) {
    return fail(expected.path, " is not root's alone, so it may have been altered: run `",
                command_to_reinstall(), "` as root");
  }
  std::error_code error;
  const bool elsewhere =
      expected.directory && !text(expected.path, "/").starts_with(text(paths::kStateDirectory, "/"));
  if (elsewhere && found.st_uid != expected.uid && !std::filesystem::is_empty(expected.path, error)) {
    return fail(expected.path, " is in use by uid ", found.st_uid, ": name a new directory in ",
                paths::config_file(), ", or `chown` this one to uid ", expected.uid);
  }
  return {};
}

bool lacks_label(const Expectation& expected) {
  return !expected.type.empty() && labels::policy_is_loaded() &&
         !labels::has_type(expected.path, expected.type);
}

Result<bool> apply_label(const Fd& file, const Expectation& expected) {
  if (!lacks_label(expected)) return false;
  TRY(context(selinux::set_type(file, expected.type), "label ", expected.path));
  return true;
}

Result<> replace_file(const std::string& path, std::string_view content) {
  const std::string draft = path + ".new";
  unlink(draft.c_str());
  const Fd file = TRY(open_path(draft, O_WRONLY | O_CREAT | O_EXCL, 0400));
  TRY(context(write_all(file.get(), content), draft));
  TRY(check(fsync(file.get()), "sync ", draft));
  return check(std::rename(draft.c_str(), path.c_str()), "replace ", path);
}

}  // namespace bobbin::admin
