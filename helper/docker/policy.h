// The [docker] section's allow-lists. A request leaves here as the engine's arguments, or not at all.
#pragma once

#include "helper/module/allow_list.h"
#include "helper/shared/users.h"

namespace bobbin::helper {

// An id, or a name with its tag, so that the engine cannot take it for the start of an id.
Result<std::string> image_reference(const std::string& image);

bool is_made_of(std::string_view word, std::string_view punctuation);

class DockerPolicy {
 public:
  DockerPolicy(const Config& config, const DockerOptions& asked, const Account& user, Matcher matches);

  // The options of `docker run` that say who the job is and what it may do.
  Result<std::vector<std::string>> arguments() const;

  // Unless these assign GPUs it gets none, whatever its image asks for.
  Result<std::vector<std::string>> gpu_arguments(const std::vector<std::string>& variables) const;

  // Only an image that root trusts may have its cgroup beneath one of the service account's: from there it
  // could be moved out of the engine's device filter, and any other image may bring device nodes of its own.
  bool takes_cgroup_parent() const { return trusted_; }
  // As in Hadoop, a named image from an untrusted registry loses its mounts without a word.
  bool takes_mounts() const { return trusted_ || loaded_; }
  // `resolved` is the source with no symlink in it, or a volume's name.
  Result<> check_mount(const DockerMount& mount, const std::string& resolved) const;

 private:
  using Words = std::vector<std::string>;

  Words list(std::string_view key) const;
  bool takes_devices() const;
  bool is_from(const Words& registries) const;
  Result<> check_listed(std::string_view key, std::string_view what, const std::string& value) const;
  Result<> check_waived(std::string_view key, std::string_view what) const;
  Result<> check_privileged() const;
  Result<> add_identity(Words& words) const;
  Result<> add_privileges(Words& words) const;
  Result<> add_devices(Words& words) const;
  Result<> add_network(Words& words) const;

  const Config& config_;
  const DockerOptions& asked_;
  const Account& user_;
  AllowLists lists_;
  bool loaded_;
  bool trusted_;
};

}  // namespace bobbin::helper
