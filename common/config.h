// Hadoop's container-executor.cfg, with Bobbin's keys in a [bobbin] section.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/result.h"

namespace bobbin {

constexpr size_t kMaxConfigBytes = 1 << 20;
constexpr std::string_view kTopSection;
constexpr std::string_view kBobbinSection = "bobbin";
constexpr std::string_view kModuleEnabledKey = "module.enabled";
constexpr std::string_view kGroupKey = "yarn.nodemanager.linux-container-executor.group";

class Config {
 public:
  struct Entry {
    std::string section;
    std::string key;
    std::string value;
    size_t line = 0;
  };

  // Reads the install's file, provided that only root can have written it.
  static Result<Config> load();
  // The same, for the text of that file.
  static Result<Config> from_content(std::string content);
  static Result<Config> parse(std::string_view content);

  // As in Hadoop, the first occurrence of a key wins, and an empty value counts as absent.
  std::optional<std::string> get(std::string_view section, std::string_view key) const;
  Result<std::string> require(std::string_view section, std::string_view key) const;
  std::vector<std::string> list(std::string_view section, std::string_view key) const;
  Result<uint32_t> number(std::string_view section, std::string_view key, uint32_t fallback) const;
  bool enabled(std::string_view section, std::string_view key) const;

  // An error that names the file, the line and the value of a key that is present.
  Failure reject(std::string_view section, std::string_view key, std::string_view expected) const;

  // A directory that [bobbin] names, or else this one in the state directory.
  Result<std::string> directory(std::string_view key, std::string_view beneath_state) const;
  // The path of Bobbin's parent cgroup beneath the root of each hierarchy.
  Result<std::string> cgroup_parent() const;
  // The same for the NodeManager's, if [cgroups] names it.
  Result<std::optional<std::string>> yarn_hierarchy() const;
  // The directories that every movable container sees.
  Result<std::vector<std::string>> movable_mounts() const;

  // The account that owns the public cache.
  std::string cache_user() const { return get(kBobbinSection, "cache.user").value_or("bobbin-cache"); }

  bool has_exec() const {
    return !get(kBobbinSection, "exec.enabled") || enabled(kBobbinSection, "exec.enabled");
  }
  bool has_docker() const {
    return enabled(kTopSection, "feature.docker.enabled") || enabled("docker", kModuleEnabledKey);
  }
  bool has_runc() const {
    return enabled(kTopSection, "feature.runc.enabled") || enabled("runc", kModuleEnabledKey);
  }
  bool has_traffic_control() const { return enabled(kTopSection, "feature.tc.enabled"); }
  bool has_devices() const {
    return enabled("gpu", kModuleEnabledKey) || enabled("fpga", kModuleEnabledKey) ||
           enabled("devices", kModuleEnabledKey);
  }
  bool has_checkpoints() const { return enabled(kBobbinSection, "checkpoint.enabled"); }
  std::string criu() const { return get(kBobbinSection, "checkpoint.criu").value_or("/usr/sbin/criu"); }

  const std::string& content() const { return content_; }
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  const Entry* find(std::string_view section, std::string_view key) const;
  Result<> add_line(std::string_view line, size_t number, std::string& section);

  std::vector<Entry> entries_;
  std::string content_;
};

}  // namespace bobbin
