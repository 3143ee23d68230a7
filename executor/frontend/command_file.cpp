#include "executor/frontend/command_file.h"

#include "executor/json/units.h"
#include "executor/json/value.h"

namespace bobbin::frontend {
namespace {

// SOURCE:TARGET:(ro|rw)[+PROPAGATION]
Result<DockerMount> parse_mount(const std::string& mount) {
  const Words parts = split(mount, ':');
  const Words modes = split(parts.size() == 3 ? parts[2] : "", '+');
  if (modes.empty() || modes.size() > 2 || (modes[0] != "ro" && modes[0] != "rw"))
    return fail("invalid mount ", quote(mount), ": expected SOURCE:TARGET:ro or SOURCE:TARGET:rw");
  const std::string propagation = modes.size() == 2 ? modes[1] : "private";
  const bool follows = propagation == "slave" || propagation == "rslave";
  if (!follows && propagation != "private" && propagation != "rprivate")
    return fail("the mount ", quote(mount),
                " is refused: no container's mounts reach the host, so use rslave or rprivate");
  return DockerMount{parts[0], parts[1], modes[0] == "rw", follows};
}

}  // namespace

// Unlike Hadoop's executor, it cuts no value at a # or an =.
Result<CommandFile> CommandFile::parse(std::string_view content) {
  const Words lines = split(content, '\n');
  CommandFile file;
  file.docker_ = !lines.empty() && lines.front() == "[docker-command-execution]";
  if (!file.docker_ && (lines.empty() || lines.front() != "[command-execution]"))
    return fail("it does not start with [docker-command-execution]");
  for (size_t index = 1; index < lines.size(); ++index) {
    const size_t equals = lines[index].find('=');
    if (equals == std::string::npos) return fail("expected KEY=VALUE, not ", quote(lines[index]));
    const std::string_view line = lines[index];
    if (!file.values_.emplace(trim(line.substr(0, equals)), trim(line.substr(equals + 1))).second)
      return fail(quote(line.substr(0, equals)), " is given twice");
  }
  return file;
}

std::string CommandFile::get(std::string_view key) const {
  const auto found = values_.find(key);
  return found != values_.end() ? found->second : "";
}

Words CommandFile::list(std::string_view key) const { return split(get(key), ','); }

Result<std::string> CommandFile::name() const {
  if (is_yarn_container_id(get("name"))) return get("name");
  return fail("invalid container id ", quote(get("name")));
}

// Hadoop 2.10 and 3.0 have a list for each mode.
Result<std::vector<DockerMount>> CommandFile::mounts() const {
  std::vector<DockerMount> found;
  for (const auto& [key, mode] :
       {std::pair{"mounts", ""}, std::pair{"ro-mounts", ":ro"}, std::pair{"rw-mounts", ":rw"}}) {
    for (const auto& each : list(key)) {
      DockerMount mount = TRY(parse_mount(each + mode));
      const auto is_twin = [&](const DockerMount& old) {
        return path_names(old.source) == path_names(mount.source) &&
               path_names(old.target) == path_names(mount.target) && old.writable == mount.writable;
      };
      if (std::ranges::none_of(found, is_twin)) found.push_back(std::move(mount));
    }
  }
  return found;
}

Result<DockerOptions> CommandFile::options() const {
  for (const char* key : {"image", "user"}) {
    if (get(key).empty()) return fail("it names no ", key);
  }
  if (!get("pid").empty() && get("pid") != "host") return fail("pid must be host, not ", quote(get("pid")));
  auto wanted = TRY(mounts());
  return DockerOptions{get("image"),
                       get("user"),
                       get("net").empty() ? "none" : get("net"),
                       get("hostname"),
                       get("runtime"),
                       get("cgroup-parent"),
                       list("ports-mapping"),
                       list("tmpfs"),
                       list("devices"),
                       list("cap-add"),
                       std::move(wanted),
                       get("pid") == "host",
                       get("use-entry-point") == "true",
                       get("privileged") == "true",
                       get("service-mode") == "true"};
}

Result<api::DockerParameters> CommandFile::short_command() const {
  using Asked = api::DockerParameters;
  const std::string command = get("docker-command");
  if (command == "pull") return Asked{DockerVerb::kPull, get("image")};
  if (command == "images") return Asked{DockerVerb::kListImages};
  if (command == "volume" && get("sub-command") == "ls") return Asked{DockerVerb::kListVolumes};
  if (command == "volume" && get("sub-command") == "create")
    return Asked{DockerVerb::kCreateVolume, get("volume"), get("driver")};
  if (!contains(Words{"inspect", "rm", "stop", "kill"}, command))
    return fail("docker-command ", quote(command), " is not one that --run-docker runs");
  Asked asked{DockerVerb::kRemove};
  asked.subject = TRY(name());
  if (command == "inspect") asked.verb = TRY(verb_for_format(get("format")));
  if (command == "rm") asked.detail = get("hierarchy");
  if (command == "stop") asked = {DockerVerb::kStop, asked.subject, get("time").empty() ? "10" : get("time")};
  if (command == "kill") {
    const int number = TRY(parse_signal(get("signal").empty() ? "KILL" : get("signal")));
    asked = {DockerVerb::kKill, asked.subject, text(number)};
  }
  return asked;
}

// A key is a host, or a URL that starts with one.
Result<std::string> login_for(std::string_view config, const std::string& image) {
  for (const auto& [key, entry] : TRY(json::parse(config))["auths"].members()) {
    const size_t scheme = key.find("://");
    if (registry_of(key.substr(scheme == std::string::npos ? 0 : scheme + 3) + "/") == registry_of(image))
      return json::to<std::string>(entry["auth"]);
  }
  return "";
}

Result<DockerVerb> verb_for_format(std::string_view format) {
  if (format == "{{.State.Status}}") return DockerVerb::kStatus;
  if (format == "{{.State.Status}},{{.Config.StopSignal}}") return DockerVerb::kStatusAndStopSignal;
  if (format == "{{json .NetworkSettings.Ports}}") return DockerVerb::kPorts;
  if (format == "{{range(.NetworkSettings.Networks)}}{{.IPAddress}},{{end}}{{.Config.Hostname}}")
    return DockerVerb::kAddresses;
  return fail("the format ", quote(format), " is not one that a NodeManager asks for");
}

}  // namespace bobbin::frontend
