// What may be asked of Docker. The helper checks all of it, and builds the engine's arguments itself.
#pragma once

#include <string>
#include <vector>

#include "common/config.h"

namespace bobbin {

constexpr std::string_view kDockerSection = "docker";

// Where the init and its socket are, inside a Docker container.
constexpr const char* kDockerInitDirectory = "/.bobbin";

// The error number of a launch whose image the engine no longer has.
constexpr int kImageIsGone = ENOMEDIUM;

// NVIDIA's runtime reads these from the engine. The first says which GPUs a container gets.
constexpr std::array<std::string_view, 2> kGpuVariables = {"NVIDIA_VISIBLE_DEVICES",
                                                           "NVIDIA_DRIVER_CAPABILITIES"};

inline bool is_gpu_variable(std::string_view variable) {
  return contains(kGpuVariables, variable.substr(0, variable.find('=')));
}

// "sha256:" and 64 digits. An image that Bobbin has loaded has no name, and is only ever known by this.
inline bool is_image_id(std::string_view image) {
  return image.size() == 71 && image.starts_with("sha256:") &&
         image.find_first_not_of("0123456789abcdef", 7) == std::string_view::npos;
}

// A reference's first name is its registry only if it looks like a host. Docker Hub has several spellings.
inline std::string registry_of(const std::string& image) {
  const std::string first = image.substr(0, image.find('/'));
  const bool is_host =
      first != image && (first.find_first_of(".:") != std::string::npos || first == "localhost");
  return is_host && first != "index.docker.io" ? first : "docker.io";
}

// One spelling for all the names of a repository's images.
inline std::string repository_of(const std::string& image) {
  const std::string registry = registry_of(image);
  std::string name = image.substr(0, image.find('@'));
  name = name.substr(0, name.find(':', name.rfind('/') + 1));
  if (name.starts_with(registry + "/") || name.starts_with("index.docker.io/"))
    name.erase(0, name.find('/') + 1);
  return text(registry, registry == "docker.io" && !contains(name, '/') ? "/library/" : "/", name);
}

// As Hadoop reads an entry of docker.trusted.registries.
inline bool is_from_registry(const std::string& image, const std::string& registry) {
  return (registry == "library" && !contains(image, '/')) ||
         image.starts_with(registry.ends_with('/') ? registry : registry + "/");
}

struct DockerMount {
  std::string source;  // a path, or the name of a volume
  std::string target;
  bool writable = false;
  bool follows_host = false;  // it sees what the host mounts there later
  BOBBIN_FIELDS(source, target, writable, follows_host)
};

struct DockerOptions {
  std::string image;
  std::string user;  // if set, NAME or UID:GID, which must be the launch's
  std::string network;
  std::string hostname;
  std::string runtime;
  std::string cgroup_parent;
  std::vector<std::string> ports;
  std::vector<std::string> tmpfs;
  std::vector<std::string> devices;  // SOURCE:TARGET
  std::vector<std::string> capabilities;
  std::vector<DockerMount> mounts;
  bool host_pid = false;
  bool entry_point = false;
  bool privileged = false;
  bool service_mode = false;
  BOBBIN_FIELDS(image, user, network, hostname, runtime, cgroup_parent, ports, tmpfs, devices, capabilities,
                mounts, host_pid, entry_point, privileged, service_mode)

  // Such a container runs as the image's own user, who is usually root.
  bool is_waiver() const { return privileged || service_mode; }
};

// One short command. Its subject is an image, a volume, or a container's id.
enum class DockerVerb : uint8_t {
  kInspectImage,
  kListImages,
  kRemoveImage,
  kPull,
  kCreateVolume,  // with the driver
  kListVolumes,
  kStatus,
  kStatusAndStopSignal,
  kPorts,
  kAddresses,
  kExitCode,
  kKill,    // with the signal's number
  kStop,    // with the seconds of grace
  kRemove,  // with the NodeManager's hierarchy, if any
};
constexpr auto names_of(DockerVerb /*tag*/) {
  return std::array{"inspect_image", "list_images",  "remove_image", "pull",
                    "create_volume", "list_volumes", "status",       "status_and_stop_signal",
                    "ports",         "addresses",    "exit_code",    "kill",
                    "stop",          "remove"};
}

enum class Shell : uint8_t { kBash, kSh };
constexpr auto names_of(Shell /*tag*/) { return std::array{"bash", "sh"}; }

}  // namespace bobbin
