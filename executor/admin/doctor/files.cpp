// Whether the node's files are as files.h describes them.
#include <elf.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "common/paths.h"
#include "common/trusted_path.h"
#include "executor/admin/doctor/fixes.h"
#include "executor/admin/doctor/probe.h"
#include "executor/client/configuration.h"

namespace bobbin::admin {
namespace {

constexpr const char* kFiles = "files";

std::string octal(mode_t mode) {
  std::array<char, 8> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), mode, 8).ptr};
}

std::string reinstall() { return text(command_to_reinstall(), " && ", fix::set_up()); }

// A new key would take the node out of its cluster, and open none of its checkpoints.
Finding explain_absence(const Expectation& expected, int number) {
  const std::string message = text(expected.path, ": ", std::strerror(number));
  if (number == EACCES) return {kFiles, Status::kFail, message, fix::ask_as_root()};
  if (expected.path == paths::cluster_key() && access(paths::cluster_certificate().c_str(), F_OK) == 0)
    return {kFiles, Status::kFail,
            message +
                "; give `bobbin setup --join` another node's copy, or begin a new cluster with `bobbin setup "
                "--checkpoints`"};
  const bool installed = !expected.directory && !expected.path.starts_with(paths::keys_directory() + "/");
  return {kFiles, Status::kFail, message, installed ? reinstall() : fix::set_up()};
}

// A directory may lie where others can put a symlink in its place, which chown would follow and `setup` does
// not.
std::optional<Finding> check_file(const Expectation& expected) {
  struct stat status {};
  if (stat(expected.path.c_str(), &status) < 0) return explain_absence(expected, errno);
  const mode_t mode = status.st_mode & ALLPERMS;
  if (status.st_uid == expected.uid && status.st_gid == expected.gid && mode == expected.mode)
    return std::nullopt;
  if (const auto safe = check_may_be_taken(expected, status); !safe)
    return Finding{kFiles, Status::kFail, safe.error().message,
                   expected.directory ? fix::edit_config() : reinstall()};
  const std::string owner = text(expected.uid, ":", expected.gid);
  const std::string path = shell_word(expected.path);
  return Finding{kFiles, Status::kFail,
                 text(expected.path, " has owner ", status.st_uid, ":", status.st_gid, " and mode ",
                      octal(mode), ", not ", owner, " and ", octal(expected.mode),
                      (expected.mode & S_ISUID) != 0 ? " (setuid root)" : ""),
                 expected.directory
                     ? fix::set_up()
                     : text("chown ", owner, " ", path, " && chmod ", octal(expected.mode), " ", path)};
}

// Jobs start in their own directories and run the helper's programs, so they must be able to get there.
void check_reachable(std::string path, Findings& findings) {
  for (struct stat status{}; path != "/" && stat((path = split_path(path).parent).c_str(), &status) == 0;) {
    const std::string command = "chmod a+x " + shell_word(path);
    if ((status.st_mode & S_IXOTH) == 0 &&
        std::ranges::find(findings, command, &Finding::fix) == findings.end())
      findings.push_back({kFiles, Status::kFail, text("users cannot pass through ", path), command});
  }
}

// As after a copy that ran out of room.
void check_whole(const Expectation& expected, Findings& findings) {
  if (expected.directory || (expected.mode & S_IXUSR) == 0) return;
  const auto file = open_path(expected.path, O_RDONLY | O_NONBLOCK);
  if (!file) return;
  Elf64_Ehdr header{};
  const bool whole = read(file->get(), &header, sizeof header) == sizeof header &&
                     std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
                     (header.e_ident[EI_CLASS] != ELFCLASS64 ||
                      lseek(file->get(), 0, SEEK_END) >=
                          static_cast<off_t>(header.e_shoff + size_t{header.e_shnum} * header.e_shentsize));
  if (!whole)
    findings.push_back({kFiles, Status::kFail, expected.path + " is not a whole program", reinstall()});
}

// Root, who has read it, says nothing about the service account.
void check_configuration_is_readable(const Node& node, Findings& findings) {
  const auto read = as_service<bool>(node, {kFiles, "the configuration is read", std::chrono::seconds(20)},
                                     [] { return Result<bool>(client::read_config().has_value()); });
  if (read.value_or(true)) return;
  const size_t before = findings.size();
  check_reachable(paths::config_file(), findings);
  if (findings.size() == before)
    findings.push_back(
        {kFiles, Status::kFail, "the service account cannot read " + paths::config_file(), fix::set_up()});
}

// The service account chooses these names, so none is in a command; and a file with another name may be
// anyone's, so it is not handed over.
std::optional<Finding> check_daemons_file(const Service& service, const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) < 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
    return std::nullopt;
  const std::string top = shell_word(paths::daemon_directory());
  const bool directory = S_ISDIR(status.st_mode);
  if (status.st_uid != service.uid) {
    const std::string message =
        text(path, " belongs to uid ", status.st_uid, ", so the daemon cannot use it");
    if (!directory && status.st_nlink != 1) return Finding{kFiles, Status::kFail, message + ": move it away"};
    return Finding{kFiles, Status::kFail, message,
                   text("find ", top, " -xdev ! -uid ", service.uid,
                        R"( \( -type d -o -type f -links 1 \) -execdir chown -h )", service.uid, ":",
                        service.group_id, " {} +")};
  }
  const mode_t needed = directory ? S_IRWXU : S_IRUSR | S_IWUSR;
  if ((status.st_mode & needed) == needed) return std::nullopt;
  return Finding{kFiles, Status::kFail,
                 text(path, " has mode ", octal(status.st_mode & ALLPERMS), ", so the daemon cannot use it"),
                 text("setpriv --reuid ", service.uid, " --regid ", service.group_id,
                      " --clear-groups chmod -R u+rwX ", top)};
}

// As after a backup was put back by root. One command mends them all, so the first is enough.
void check_daemons_files(const Service& service, Findings& findings) {
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator each(paths::daemon_directory(), error), end;
       !error && each != end; each.increment(error)) {
    if (auto finding = check_daemons_file(service, each->path()))
      return findings.push_back(std::move(*finding));
  }
}

}  // namespace

std::optional<Finding> check_trusted(const std::string& check, const std::string& directory) {
  const auto trusted = open_trusted(directory, O_PATH);
  if (trusted || failed_with(trusted, ENOENT)) return std::nullopt;
  return Finding{check, Status::kFail, trusted.error().message, fix::make_trusted(directory)};
}

Findings check_files(const Node& node) {
  const std::string& cache_user = node.settings.cache_user;
  if (const auto cache = check_cache_account(cache_user, node.service); !cache)
    return {{kFiles, Status::kFail, cache.error().message,
             getpwnam(cache_user.c_str()) == nullptr ? fix::set_up() : fix::edit_config()}};
  Findings findings;
  for (const auto& directory : {paths::internal_program(""), text(paths::kStateDirectory)}) {
    if (auto finding = check_trusted(kFiles, directory)) findings.push_back(std::move(*finding));
  }
  for (const Expectation& expected : expected_files(node.service, node.settings)) {
    if (auto finding = check_file(expected)) findings.push_back(std::move(*finding));
    check_whole(expected, findings);
    check_reachable(expected.path, findings);
  }
  check_configuration_is_readable(node, findings);
  check_daemons_files(node.service, findings);
  if (findings.empty()) findings.push_back({kFiles, Status::kOk, "owners and modes are right"});
  return findings;
}

}  // namespace bobbin::admin
