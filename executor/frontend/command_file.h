// The file in which a NodeManager describes one Docker command, or a shell. Parsing it makes no system call.
#pragma once

#include <map>

#include "executor/api/nodemanager.h"
#include "executor/frontend/forms.h"

namespace bobbin::frontend {

constexpr size_t kMaxCommandFileBytes = 4 << 20;

class CommandFile {
 public:
  static Result<CommandFile> parse(std::string_view content);

  bool is_docker() const { return docker_; }
  // Empty if it is absent.
  std::string get(std::string_view key) const;
  Words list(std::string_view key) const;
  // The container that it concerns.
  Result<std::string> name() const;

  // For docker-command=run.
  Result<DockerOptions> options() const;
  // For those that the NodeManager gives to --run-docker.
  Result<api::DockerParameters> short_command() const;

 private:
  Result<std::vector<DockerMount>> mounts() const;

  bool docker_ = false;
  std::map<std::string, std::string, std::less<>> values_;
};

Result<DockerVerb> verb_for_format(std::string_view format);

// What a Docker client's config.json holds for the image's registry, as op::Docker takes it. Empty if
// nothing.
Result<std::string> login_for(std::string_view config, const std::string& image);

}  // namespace bobbin::frontend
