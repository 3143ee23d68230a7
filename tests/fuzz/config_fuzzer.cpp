// container-executor.cfg, as the helper and the daemon read it and as `bobbin setup` edits it; and the
// cluster's key.
#include "checkpoint/key.h"
#include "executor/admin/config_edit.h"
#include "executor/settings/settings.h"
#include "tests/fuzz/fuzz.h"

namespace bobbin::fuzz {
namespace {

bool stays_beneath(const std::string& path) {
  return !path_names(path).empty() && !contains(path_names(path), "..");
}

void check_entry(const Config& config, const Config::Entry& entry) {
  REQUIRE(!entry.value.empty() && entry.value == trim(entry.value));
  REQUIRE(entry.value.find_first_of(std::string_view("#=\r\n\0", 5)) == std::string::npos);
  REQUIRE(config.get(entry.section, entry.key).has_value());
  for (const std::string& item : config.list(entry.section, entry.key)) REQUIRE(!contains(item, ','));
}

void check_settings(const Settings& settings) {
  const Strings directories = {settings.work_dir + "/", settings.log_dir + "/", settings.cache_dir + "/"};
  for (const std::string& one : directories) {
    REQUIRE(one.starts_with('/') && stays_beneath(one));
    for (const std::string& other : directories) REQUIRE(&one == &other || !one.starts_with(other));
  }
  REQUIRE(stays_beneath(settings.cgroup_parent) && is_printable(settings.cgroup_parent));
  REQUIRE(settings.policy.capacity.memory >= 1 << 20 && settings.policy.capacity.millicpus >= 10);
  REQUIRE(settings.parallel_fetches > 0 && settings.parallel_moves > 0 && settings.bounds.tries > 0);
  REQUIRE(settings.yarn_isolation != Isolation::kDocker && (!settings.listen || settings.listen->port != 0));
}

bool check_configuration(std::string_view input) {
  const auto config = Config::parse(input);
  if (!accepted(config)) return false;
  for (const Config::Entry& entry : config->entries()) check_entry(*config, entry);
  if (const auto hierarchy = config->yarn_hierarchy(); accepted(hierarchy) && *hierarchy)
    REQUIRE(stays_beneath(**hierarchy));
  const auto settings = Settings::from(*config);
  if (accepted(settings)) check_settings(*settings);
  return settings.has_value();
}

// An edit sets its own keys, and changes the meaning of no other.
bool check_edit(std::string_view input) {
  const auto edited = admin::with_required_keys(std::string(input), "yarn", "hadoop");
  if (!accepted(edited)) return false;
  const Config before = must(Config::parse(input));
  const Config after = must(Config::parse(*edited));
  REQUIRE(after.get(kBobbinSection, "service.user") == "yarn");
  REQUIRE(after.get(kTopSection, kGroupKey) == before.get(kTopSection, kGroupKey).value_or("hadoop"));
  for (const auto& [section, key, value, line] : before.entries())
    REQUIRE(key == "service.user" || after.get(section, key) == before.get(section, key));
  REQUIRE(must(admin::with_required_keys(*edited, "yarn", "hadoop")) == *edited);
  return true;
}

Strings configurations() {
  Strings seeds = {
      std::string(admin::starter_config()),
      text("\xef\xbb\xbf", kGroupKey,
           "=yarn\r\nBanned.Users\xc2\xa0= \"a, 'b'\" # c\r\n[bobbin]\r\nservice.user=x"),
      "[cgroups]\nyarn-hierarchy=/a/b\n[docker]\ndocker.allowed.networks=host,none\n",
      "[bobbin]\nwork.dir=/a/w\nlog.dir=/a/l\ncache.dir=/a/c\ncgroup.parent=a/b\nyarn.isolation=movable\n",
      "[bobbin]\ncapacity.memory=1.5G\ncapacity.cpus=0.5\npreemption.policy=kill\n",
      "[bobbin]\nrelocate.listen=[::1]:7470\n"};
  for (const std::string_view key : kBobbinKeys) seeds.push_back(text("[bobbin]\n#", key, "=1\n"));
  return seeds;
}

bool check_cluster_key(std::string_view input) {
  const auto key = checkpoint::ClusterKey::parse(input);
  if (!accepted(key)) return false;
  REQUIRE(key->file() == text(trim(input), "\n"));
  REQUIRE(key->file().size() == checkpoint::kKeyFileStart.size() + checkpoint::kKeyDigits + 1);
  return true;
}

Strings cluster_keys() {
  return {text(checkpoint::kKeyFileStart, std::string(checkpoint::kKeyDigits, 'a'), "\n")};
}

const Parsers kConfigParsers = {{"configuration", check_configuration, configurations},
                                {"edit", check_edit, configurations},
                                {"key", check_cluster_key, cluster_keys}};

}  // namespace
}  // namespace bobbin::fuzz
