// The paths in the configuration that the setuid program does not need.
#include "common/config.h"
#include "common/fd.h"
#include "common/paths.h"

namespace bobbin {

Result<std::string> Config::directory(std::string_view key, std::string_view beneath_state) const {
  const std::string path =
      get(kBobbinSection, key).value_or(text(paths::kStateDirectory, "/", beneath_state));
  const auto names = path_names(path);
  if (!path.starts_with('/') || names.empty() || contains(names, ".."))
    return reject(kBobbinSection, key, "an absolute path");
  return "/" + join(names, "/");
}

Result<std::vector<std::string>> Config::movable_mounts() const {
  std::vector<std::string> paths = list(kBobbinSection, "movable.mounts");
  for (const std::string& path : paths) {
    const auto names = path_names(path);
    if (!path.starts_with('/') || names.empty() || contains(names, "..") ||
        contains(std::array{"bobbin", "dev", "proc", "sys"}, names.front()))
      return reject(kBobbinSection, "movable.mounts",
                    "absolute paths, other than / and those in /bobbin, /dev, /proc and /sys");
  }
  return paths;
}

Result<std::optional<std::string>> Config::yarn_hierarchy() const {
  const auto value = get("cgroups", "yarn-hierarchy");
  if (!value) return std::nullopt;
  const auto names = split(*value, '/');
  if (names.empty() || contains(names, ".") || contains(names, ".."))
    return reject("cgroups", "yarn-hierarchy", "a plain path beneath the root of a cgroup hierarchy");
  return join(names, "/");
}

}  // namespace bobbin
