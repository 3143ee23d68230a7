#include "helper/module/allow_list.h"

#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <filesystem>

#include "common/paths.h"
#include "common/trusted_path.h"

namespace bobbin::helper {
namespace {

// Follows only the links that no one but root can have made. Whoever owns a directory on an allow-list's path
// could otherwise make the entry lead anywhere.
std::string resolve_roots_links(const std::string& path, int links_left = 40) {
  if (!path.starts_with('/')) return path;
  std::filesystem::path at = "/";
  for (const std::string& name : path_names(path)) {
    std::array<char, PATH_MAX + 1> target{};
    if (readlink((at / name).c_str(), target.data(), PATH_MAX) > 0 && links_left > 0 &&
        open_trusted(at, O_PATH)) {
      at = resolve_roots_links(at / target.data(), links_left - 1);
    } else {
      at = name == ".." ? at.parent_path() : at / name;
    }
  }
  return at;
}

}  // namespace

std::string resolve(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return path.starts_with('/') && realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
}

bool is_within(const std::string& path, const std::string& directory) {
  return directory == "/" ? path.starts_with('/') : (path + "/").starts_with(directory + "/");
}

Result<bool> AllowLists::covers(std::string_view key, const std::string& path) const {
  constexpr std::string_view kRegex = "regex:";
  for (const std::string& entry : config.list(section, text(section, ".", key))) {
    if (entry.starts_with(kRegex) ? TRY(matches(entry.substr(kRegex.size()), path))
                                  : is_within(path, resolve_roots_links(entry)))
      return true;
  }
  return false;
}

Result<> AllowLists::check_mount(const std::string& resolved, bool writable) const {
  const std::string see = text(" (see [", section, "] in ", paths::config_file(), ")");
  if (writable && is_within(resolve(paths::config_file()), resolved))
    return fail(Cause::kDenied, "a writable mount of ", quote(resolved), " would hold the configuration",
                see);
  if (TRY(covers("allowed.rw-mounts", resolved)) || (!writable && TRY(covers("allowed.ro-mounts", resolved))))
    return {};
  return fail(Cause::kDenied, "the mount ", quote(resolved), " is not in ", section, ".allowed.",
              writable ? "rw" : "ro", "-mounts", see);
}

}  // namespace bobbin::helper
