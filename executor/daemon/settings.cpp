#include "executor/daemon/settings.h"

#include "common/paths.h"

namespace bobbin::daemon {
namespace {

Result<std::string> directory(const Config& config, std::string_view key, std::string_view beneath_state) {
  const std::string path =
      config.get(kBobbinSection, key).value_or(text(paths::kStateDirectory, "/", beneath_state));
  const auto names = split(path, '/');
  if (!path.starts_with('/') || names.empty() || contains(names, ".."))
    return config.reject(kBobbinSection, key, "an absolute path");
  return "/" + join(names, "/");
}

Result<std::chrono::milliseconds> milliseconds(const Config& config, std::string_view key,
                                               uint32_t fallback) {
  return std::chrono::milliseconds(TRY(config.number(kBobbinSection, key, fallback)));
}

template <Enum T>
Result<T> choice(const Config& config, std::string_view key, T fallback) {
  const auto name = config.get(kBobbinSection, key);
  if (const auto chosen = name ? enum_named<T>(*name) : fallback) return *chosen;
  constexpr auto kNames = names_of(T{});
  return config.reject(kBobbinSection, key, "one of " + join({kNames.begin(), kNames.end()}, ", "));
}

}  // namespace

Result<Settings> Settings::from(const Config& config) {
  Settings settings;
  settings.cgroup_parent = TRY(config.cgroup_parent());
  settings.work_dir = TRY(directory(config, "work.dir", "work"));
  settings.log_dir = TRY(directory(config, "log.dir", "logs"));
  if (settings.work_dir == settings.log_dir)
    return config.reject(kBobbinSection, "log.dir", "different from work.dir");
  settings.kill_grace = TRY(milliseconds(config, "kill.grace.ms", 5000));
  settings.pause_timeout = TRY(milliseconds(config, "pause.timeout.ms", 10'000));
  settings.yarn_isolation = TRY(choice(config, "yarn.isolation", Isolation::kHadoop));
  return settings;
}

}  // namespace bobbin::daemon
