#include "helper/docker/policy.h"

#include <grp.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "common/paths.h"

namespace bobbin::helper {
namespace {

template <class... Parts>
Failure refuse(const Parts&... parts) {
  return fail(Cause::kDenied, parts..., " (see [docker] in ", paths::config_file(), ")");
}

// The engine splits some of its arguments at commas, colons and quotes.
Result<> check_target(const std::string& path) {
  if (is_within(std::filesystem::path(path).lexically_normal(), kDockerInitDirectory))
    return fail(Cause::kInvalid, quote(path), " would hide Bobbin's init");
  if (path.starts_with('/') && path.find_first_of(",:\"") == std::string::npos && printable(path) == path)
    return {};
  return fail(Cause::kInvalid, quote(path), " must be an absolute path with no comma, colon or quote");
}

}  // namespace

bool is_made_of(std::string_view word, std::string_view punctuation) {
  auto is_plain = [](char each) { return std::isalnum(static_cast<unsigned char>(each)) != 0; };
  return !word.empty() && word.size() <= 512 && is_plain(word.front()) &&
         std::all_of(word.begin(), word.end(),
                     [&](char each) { return is_plain(each) || contains(punctuation, each); });
}

Result<std::string> image_reference(const std::string& image) {
  // On containerd, the engine files an image that has no name under this one.
  const bool nameless = image.find("moby-dangling") != std::string::npos;
  if (!is_made_of(image, "_.:/@-") || nameless || (image.starts_with("sha256:") && !is_image_id(image)))
    return fail(Cause::kInvalid, "invalid image name ", quote(image));
  return image.find(':', image.rfind('/') + 1) != std::string::npos ? image : image + ":latest";
}

DockerPolicy::DockerPolicy(const Config& config, const DockerOptions& asked, const Account& user,
                           Matcher matches)
    : config_(config),
      asked_(asked),
      user_(user),
      lists_{config, kDockerSection, std::move(matches)},
      loaded_(asked.image.starts_with("sha256:")),
      trusted_(is_from(list("trusted.registries"))) {}

DockerPolicy::Words DockerPolicy::list(std::string_view key) const {
  return config_.list(kDockerSection, text("docker.", key));
}

bool DockerPolicy::is_from(const Words& registries) const {
  return !loaded_ && std::any_of(registries.begin(), registries.end(), [&](const std::string& registry) {
    return is_from_registry(asked_.image, registry);
  });
}

Result<> DockerPolicy::check_listed(std::string_view key, std::string_view what,
                                    const std::string& value) const {
  if (contains(list(key), value)) return {};
  return refuse(what, " ", quote(value), " is not in docker.", key);
}

Result<> DockerPolicy::check_mount(const DockerMount& mount, const std::string& resolved) const {
  TRY(check_target(mount.target));
  if (!resolved.starts_with('/') && (!trusted_ || !is_made_of(resolved, "_.-")))
    return refuse("the volume ", quote(resolved),
                  " needs a plain name, and an image from docker.trusted.registries");
  return lists_.check_mount(resolved, mount.writable);
}

Result<> DockerPolicy::check_waived(std::string_view key, std::string_view what) const {
  if (!config_.enabled(kDockerSection, text("docker.", key, ".enabled")))
    return refuse(what, " needs docker.", key, ".enabled");
  if (!trusted_) return refuse(what, " needs an image from docker.trusted.registries");
  return {};
}

Result<> DockerPolicy::check_privileged() const {
  TRY(check_waived("privileged-containers", "a privileged container"));
  const Words registries = list("privileged-containers.registries");
  if (!registries.empty() && !is_from(registries))
    return refuse("a privileged container needs an image from docker.privileged-containers.registries");
  if (!asked_.entry_point) return refuse("a privileged container must use its image's entry point");
  const group* docker = getgrnam("docker");
  if (contains(user_.groups, 0U) || (docker != nullptr && contains(user_.groups, docker->gr_gid))) return {};
  return refuse("a privileged container needs a user in the group root or docker, which ", quote(user_.name),
                " is not");
}

Result<> DockerPolicy::add_identity(Words& words) const {
  const std::string ids = text(user_.uid, ":", user_.gid);
  if (!asked_.user.empty() && asked_.user != ids && asked_.user != user_.name)
    return fail(Cause::kDenied, "the container's user ", quote(asked_.user), " is not ", user_.name, " (",
                ids, ")");
  if (asked_.privileged) TRY(check_privileged());
  if (asked_.service_mode) TRY(check_waived("service-mode", "service mode"));
  if (asked_.is_waiver()) return {};
  words.push_back("--user=" + ids);
  for (const gid_t each : user_.groups) words.push_back(text("--group-add=", each));
  return {};
}

// Without no-new-privileges, a user's own /etc/passwd mounted into a trusted image makes its `su` root.
Result<> DockerPolicy::add_privileges(Words& words) const {
  constexpr std::string_view kKey = "docker.no-new-privileges.enabled";
  const std::string setting = config_.get(kDockerSection, kKey).value_or("");
  const bool waived = trusted_ && (setting == "0" || strcasecmp(setting.c_str(), "false") == 0);
  if (asked_.privileged) words.emplace_back("--privileged");
  if (!asked_.privileged && !waived) words.emplace_back("--security-opt=no-new-privileges");
  words.emplace_back("--cap-drop=ALL");
  for (const std::string& capability : trusted_ ? asked_.capabilities : Words()) {
    TRY(check_listed("allowed.capabilities", "the capability", capability));
    words.push_back("--cap-add=" + capability);
  }
  if (asked_.host_pid) TRY(check_waived("host-pid-namespace", "the host's PID namespace"));
  if (asked_.host_pid) words.emplace_back("--pid=host");
  return {};
}

bool DockerPolicy::takes_devices() const {
  return trusted_ || (loaded_ && config_.enabled(kDockerSection, "docker.loaded-images.trusted"));
}

// Of two values for one name, the engine takes the later.
Result<std::vector<std::string>> DockerPolicy::gpu_arguments(const Words& variables) const {
  Words words = {text("--env=", kGpuVariables.front(), "=void")};
  for (const std::string& variable : takes_devices() ? variables : Words()) {
    if (!is_gpu_variable(variable) || !contains(variable, '=') || printable(variable) != variable)
      return fail(Cause::kInvalid, "invalid choice of GPUs ", quote(variable));
    words.push_back("--env=" + variable);
  }
  return words;
}

Result<> DockerPolicy::add_devices(Words& words) const {
  if (!takes_devices() && (!asked_.devices.empty() || !asked_.runtime.empty()))
    return refuse("a device or a runtime needs ",
                  loaded_ ? "docker.loaded-images.trusted" : "an image from docker.trusted.registries");
  for (const std::string& device : asked_.devices) {
    const std::string source = resolve(device.substr(0, device.find(':')));
    const std::string target = device.substr(device.find(':') + 1);
    TRY(check_target(source).and_then([&] { return check_target(target); }));
    if (!source.starts_with("/dev/") || source.starts_with("/dev/shm/") ||
        !TRY(lists_.covers("allowed.devices", source)))
      return refuse("the device ", quote(source), " is not in docker.allowed.devices");
    words.push_back(text("--device=", source, ":", target));
  }
  if (asked_.runtime.empty()) return {};
  words.push_back("--runtime=" + asked_.runtime);
  return check_listed("allowed.runtimes", "the runtime", asked_.runtime);
}

// A mapping is [[ADDRESS:]HOST_PORT]:PORT.
Result<> DockerPolicy::add_network(Words& words) const {
  constexpr uint16_t kFirstUsersPort = 1024;
  if (asked_.network != "none") TRY(check_listed("allowed.networks", "the network", asked_.network));
  words.push_back("--network=" + asked_.network);
  if (!asked_.hostname.empty() && !is_made_of(asked_.hostname, "_.-"))
    return fail(Cause::kInvalid, "invalid host name ", quote(asked_.hostname));
  if (!asked_.hostname.empty()) words.push_back("--hostname=" + asked_.hostname);
  if (asked_.ports.empty() && asked_.network != "host" && asked_.network != "none")
    words.emplace_back("--publish-all");
  for (const std::string& mapping : asked_.ports) {
    const std::string host = mapping.substr(0, mapping.rfind(':'));
    const auto port =
        host.empty() ? kFirstUsersPort : parse_number<uint16_t>(host.substr(host.rfind(':') + 1));
    if (!port || mapping.empty() || mapping.find_first_not_of("0123456789.:") != std::string::npos)
      return fail(Cause::kInvalid, "invalid port mapping ", quote(mapping));
    if (*port < kFirstUsersPort && !trusted_)
      return refuse("host port ", *port, " needs an image from docker.trusted.registries");
    words.push_back("--publish=" + mapping.substr(host.empty() ? 1 : 0));
  }
  return {};
}

Result<std::vector<std::string>> DockerPolicy::arguments() const {
  Words words;
  TRY(add_identity(words));
  TRY(add_privileges(words));
  TRY(add_devices(words));
  TRY(add_network(words));
  for (const std::string& path : asked_.tmpfs) {
    TRY(check_target(path));
    words.push_back("--tmpfs=" + path);
  }
  return words;
}

}  // namespace bobbin::helper
