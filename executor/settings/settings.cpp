#include "executor/settings/settings.h"

#include <unistd.h>

#include <cmath>

#include "common/paths.h"
#include "executor/json/units.h"

namespace bobbin {
namespace {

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

Result<bool> flag(const Config& config, std::string_view key, bool fallback) {
  const auto value = config.get(kBobbinSection, key);
  if (!value || config.enabled(kBobbinSection, key)) return value.has_value() || fallback;
  if (*value == "0" || strcasecmp(value->c_str(), "false") == 0) return false;
  return config.reject(kBobbinSection, key, "true or false");
}

Result<scheduler::Resources> capacity(const Config& config) {
  scheduler::Resources machine{sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                               sysconf(_SC_NPROCESSORS_ONLN) * 1000};
  if (const auto memory = config.get(kBobbinSection, "capacity.memory")) {
    machine.memory = static_cast<int64_t>(parse_size(*memory).value_or(0));
    if (machine.memory < (1 << 20) || machine.memory > (1LL << 50))
      return config.reject(kBobbinSection, "capacity.memory", "a size from 1M to 1P, such as 64G");
  }
  if (const auto cpus = config.get(kBobbinSection, "capacity.cpus")) {
    const double count = parse_cpus(*cpus).value_or(0);
    if (count < 0.01 || count > 100'000)
      return config.reject(kBobbinSection, "capacity.cpus", "a number from 0.01 to 100000");
    machine.millicpus = std::llround(count * 1000);
  }
  return machine;
}

Result<uint64_t> size(const Config& config, std::string_view key, uint64_t fallback) {
  const auto value = config.get(kBobbinSection, key);
  if (auto bytes = value ? parse_size(*value) : fallback) return bytes;
  return config.reject(kBobbinSection, key, "a size, such as 20G");
}

Result<uint32_t> positive(const Config& config, std::string_view key, uint32_t fallback) {
  if (const uint32_t number = TRY(config.number(kBobbinSection, key, fallback)); number > 0) return number;
  return config.reject(kBobbinSection, key, "a number above 0");
}

Result<std::optional<Address>> own_address(const Config& config, std::string_view key) {
  const auto written = config.get(kBobbinSection, key);
  if (!written) return std::nullopt;
  if (const auto address = Address::parse_own(*written)) return *address;
  return config.reject(kBobbinSection, key, "a port, or HOST:PORT");
}

Result<> read_resource_keys(const Config& config, Settings& settings) {
  settings.cache_user = config.cache_user();
  settings.cache_size = TRY(size(config, "cache.size", 10ULL << 30));
  settings.parallel_fetches = TRY(positive(config, "localize.parallel", 8));
  settings.bounds.max_bytes = TRY(size(config, "localize.max.size", 64ULL << 30));
  settings.bounds.max_entries = TRY(positive(config, "localize.max.entries", 1'000'000));
  settings.bounds.timeout_ms = TRY(positive(config, "localize.timeout.ms", 15'000));
  settings.bounds.tries = TRY(positive(config, "localize.tries", 7));
  const auto hadoops = config.get(kBobbinSection, "hadoop.conf.dir");
  if (hadoops && !hadoops->starts_with('/'))
    return config.reject(kBobbinSection, "hadoop.conf.dir", "an absolute path");
  settings.route = {
      config.get(kBobbinSection, "localize.proxy").value_or(""),
      config.get(kBobbinSection, "localize.no.proxy").value_or(""),
      hadoops ? std::vector{*hadoops}
              : std::vector<std::string>{paths::kConfigDirectory, "/etc/hadoop/conf", "/etc/hadoop"}};
  settings.images_size = TRY(size(config, "docker.images.size", 50ULL << 30));
  settings.probation = TRY(milliseconds(config, "upgrade.probation.ms", 30'000));
  return {};
}

Result<> read_move_keys(const Config& config, Settings& settings) {
  settings.checkpoints = TRY(flag(config, "checkpoint.enabled", false));
  TRY(config.movable_mounts());
  settings.parallel_moves = TRY(positive(config, "relocate.parallel", 4));
  settings.link_timeout_ms = TRY(positive(config, "relocate.timeout.ms", 30'000));
  settings.trial = TRY(milliseconds(config, "relocate.trial.ms", 10'000));
  settings.listen = TRY(own_address(config, "relocate.listen"));
  return {};
}

Result<> read_monitoring_keys(const Config& config, Settings& settings) {
  constexpr uint32_t kMostHistory = 100'000;
  constexpr uint64_t kLeastLogBytes = 64 << 10;
  TRY(flag(config, "exec.enabled", true));
  settings.max_history = TRY(config.number(kBobbinSection, "history.max", 1000));
  if (settings.max_history > kMostHistory)
    return config.reject(kBobbinSection, "history.max", text("at most ", kMostHistory));
  settings.max_log_bytes = TRY(size(config, "log.max.size", 0));
  if (settings.max_log_bytes != 0 && settings.max_log_bytes < kLeastLogBytes)
    return config.reject(kBobbinSection, "log.max.size", "at least 64K, or 0 for no limit");
  settings.metrics = TRY(own_address(config, "metrics.listen"));
  if (settings.metrics && settings.metrics->host.empty()) settings.metrics->host = "127.0.0.1";
  return {};
}

// A container's id could otherwise name another of them, and its user be given that.
Result<> check_apart(const Config& config, const Settings& settings) {
  const std::array directories = {std::pair{"work.dir", settings.work_dir + "/"},
                                  std::pair{"log.dir", settings.log_dir + "/"},
                                  std::pair{"cache.dir", settings.cache_dir + "/"}};
  for (const auto& [key, path] : directories) {
    for (const auto& [other_key, other] : directories) {
      if (&path == &other || !path.starts_with(other)) continue;
      return config.reject(
          kBobbinSection, config.get(kBobbinSection, key) ? key : other_key,
          text("such that ", other_key, " and ", key, " are apart, with neither inside the other"));
    }
  }
  return {};
}

Result<scheduler::Policy> scheduling_policy(const Config& config) {
  const scheduler::Resources total = TRY(capacity(config));
  return scheduler::Policy{total, TRY(choice(config, "preemption.policy", scheduler::Preemption::kPause))};
}

}  // namespace

Result<Settings> Settings::from(const Config& config) {
  Settings settings;
  settings.cgroup_parent = TRY(config.cgroup_parent());
  settings.work_dir = TRY(config.directory("work.dir", "work"));
  settings.log_dir = TRY(config.directory("log.dir", "logs"));
  settings.cache_dir = TRY(config.directory("cache.dir", "cache"));
  TRY(check_apart(config, settings));
  TRY(read_resource_keys(config, settings));
  TRY(read_move_keys(config, settings));
  TRY(read_monitoring_keys(config, settings));
  settings.kill_grace = TRY(milliseconds(config, "kill.grace.ms", 5000));
  settings.pause_timeout = TRY(milliseconds(config, "pause.timeout.ms", 10'000));
  settings.reclaim = TRY(flag(config, "pause.reclaim", true));
  settings.policy = TRY(scheduling_policy(config));
  settings.max_queued = TRY(config.number(kBobbinSection, "queue.max", 1000));
  settings.longest_pause = TRY(milliseconds(config, "preemption.max.pause.ms", 0));
  settings.yarn_isolation = TRY(choice(config, "yarn.isolation", Isolation::kHadoop));
  if (settings.yarn_isolation == Isolation::kDocker)
    return config.reject(kBobbinSection, "yarn.isolation", "one of hadoop, standard, movable");
  settings.trusted_registries = config.list(kDockerSection, "docker.trusted.registries");
  settings.docker_network =
      contains(config.list(kDockerSection, "docker.allowed.networks"), "host") ? "host" : "none";
  return settings;
}

}  // namespace bobbin
