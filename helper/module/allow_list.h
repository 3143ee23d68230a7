// The lists of paths in root's configuration that say what a container may be given.
#pragma once

#include <functional>

#include "common/config.h"
#include "common/docker.h"

namespace bobbin::helper {

// Whether a `regex:` entry's pattern matches the whole of a path.
using Matcher = std::function<Result<bool>(const std::string& pattern, const std::string& path)>;

// With no symlink in it, if it exists.
std::string resolve(const std::string& path);
bool is_within(const std::string& path, const std::string& directory);

struct AllowLists {
  const Config& config;
  std::string_view section;  // with which each key starts too
  Matcher matches;

  Result<bool> covers(std::string_view key, const std::string& path) const;
  Result<> check_mount(const std::string& resolved, bool writable) const;
};

}  // namespace bobbin::helper
