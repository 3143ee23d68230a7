// Docker's command line, run as root. It gets none of the caller's descriptors, environment or files.
#pragma once

#include "cgroups/placement.h"
#include "common/docker.h"
#include "common/fd.h"
#include "common/ids.h"

namespace bobbin::helper {

using Words = std::vector<std::string>;

class Engine {
 public:
  static Result<Engine> open();

  const Config& config() const { return config_; }

  // Returns its output. What the engine does not have fails with ENOENT, and what is in use with EBUSY.
  Result<std::string> run(const Words& arguments) const;
  // For a load or a pull, which may take much longer.
  Result<std::string> run_long(const Words& arguments, Fd input = {}) const;
  // Whether the image has a tag, or a digest in a registry. One that Bobbin has loaded has neither.
  Result<bool> has_name(const std::string& image) const;
  // `streams` are its standard input, output and error.
  Result<pid_t> start(const Words& arguments, const std::vector<int>& streams) const;

 private:
  Engine(Config config, std::string binary) : config_(std::move(config)), binary_(std::move(binary)) {}
  Result<std::string> run_within(const Words& arguments, Fd input, std::string_view key,
                                 uint32_t fallback_ms) const;

  Config config_;
  std::string binary_;
};

// The engine's name for a container. No caller can make it that of one which the operator named otherwise.
std::string engine_name(const ContainerId& id, const std::string& cgroup_parent);

// The v2 cgroup that Bobbin gives a container where the engine gives it none.
inline cgroups::Place own_cgroup(const cgroups::Layout& layout, const std::string& parent,
                                 const ContainerId& id) {
  return {&layout.front(), text(cgroups::containers_path(parent), "/", cgroups::container_name(id))};
}

}  // namespace bobbin::helper
