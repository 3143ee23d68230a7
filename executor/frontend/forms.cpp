#include "executor/frontend/forms.h"

#include <algorithm>
#include <csignal>
#include <span>

#include "common/fd.h"
#include "executor/frontend/command_file.h"

namespace bobbin::frontend {
namespace {

Result<std::string> yarn_container_id(std::string id) {
  if (is_yarn_container_id(id)) return id;
  return refuse(kBadContainerId, "invalid container id ", quote(id),
                ": expected one like container_1700000000000_0001_01_000001");
}

// The same directory is spelt one way, so that paths can be compared.
Result<std::string> absolute(std::string_view role, const std::string& path) {
  if (!path.starts_with('/')) return fail(role, " must be an absolute path, not ", quote(path));
  std::string plain;
  for (const char each : path) {
    if (each != '/' || !plain.ends_with('/')) plain += each;
  }
  if (plain.size() > 1 && plain.ends_with('/')) plain.pop_back();
  return plain;
}

// Hands out the words in order. `role` is a word's name in messages.
class Arguments {
 public:
  explicit Arguments(std::span<const std::string> words) : rest_(words) {}

  bool empty() const { return rest_.empty(); }

  Result<std::string> word(std::string_view role) {
    if (empty()) return fail(role, " is missing");
    return std::exchange(rest_, rest_.subspan(1)).front();
  }

  bool accept(std::string_view flag) { return !empty() && rest_.front() == flag && word(flag); }

  void accept_starting(std::string_view start) {
    if (!empty() && rest_.front().starts_with(start)) rest_ = rest_.subspan(1);
  }

  // One component of a path.
  Result<std::string> name(std::string_view role) {
    std::string name = TRY(word(role));
    if (name.empty() || name == "." || name == ".." || contains(name, '/'))
      return fail(role, " must be a plain name, not ", quote(name));
    return name;
  }

  Result<std::string> path(std::string_view role) { return absolute(role, TRY(word(role))); }

  Result<Words> paths(std::string_view role) {
    Words paths;
    for (const auto& item : split(TRY(word(role)), '%')) {
      std::string path = TRY(absolute(text("each of ", role), item));
      if (!contains(paths, path)) paths.push_back(std::move(path));
    }
    if (paths.empty()) return fail(role, " is empty");
    return paths;
  }

  Result<int32_t> number(std::string_view role, int32_t least, int32_t most) {
    const std::string digits = TRY(word(role));
    const auto value = parse_number<int32_t>(digits);
    if (value && *value >= least && *value <= most) return *value;
    return fail(role, " must be a number from ", least, " to ", most, ", not ", quote(digits));
  }

  Words rest() {
    const auto rest = std::exchange(rest_, {});
    return {rest.begin(), rest.end()};
  }

  Result<Form> end(Form form) const {
    if (!empty()) return fail("unexpected argument ", quote(rest_.front()));
    return form;
  }

 private:
  std::span<const std::string> rest_;
};

Result<Form> parse_localize(Arguments& arguments, Application application) {
  Localize form{std::move(application)};
  form.application.id = TRY(arguments.name("APP"));
  form.container = TRY(yarn_container_id(TRY(arguments.word("CID"))));
  form.tokens = TRY(arguments.path("TOKENS"));
  form.application.local_dirs = TRY(arguments.paths("LOCAL_DIRS"));
  form.application.log_dirs = TRY(arguments.paths("LOG_DIRS"));
  form.command = arguments.rest();
  if (form.command.empty() || form.command.front().empty()) return fail("JAVA is missing");
  return form;
}

Result<Words> parse_cgroups(std::string_view word) {
  constexpr std::string_view kKey = "cgroups=";
  const Words files = word.starts_with(kKey) ? split(word.substr(kKey.size()), '%') : Words();
  if (files.empty()) return fail("expected cgroups=none or cgroups=LIST, not ", quote(word));
  Words directories;
  for (const auto& file : files) {
    if (file == "none") continue;
    auto [directory, name] = split_path(file);
    if (!file.starts_with('/') || (name != "cgroup.procs" && name != "tasks"))
      return refuse(kCgroupFailed, quote(file), " is not the cgroup.procs or tasks file of a cgroup");
    if (!contains(directories, directory)) directories.push_back(std::move(directory));
  }
  return directories;
}

Result<> parse_key_stores(Arguments& arguments, Launch& form) {
  const bool https = arguments.accept("--https");
  form.since_3_3 = https || arguments.accept("--http");
  if (https) form.keystore = TRY(arguments.path("KEYSTORE"));
  if (https) form.truststore = TRY(arguments.path("TRUSTSTORE"));
  return {};
}

Result<Launch> parse_launchs_start(Arguments& arguments, Application application) {
  Launch form{std::move(application)};
  form.application.id = TRY(arguments.name("APP"));
  form.container = TRY(or_exit(kBadContainerId, ContainerId::parse(TRY(arguments.word("CID"))))).str();
  form.work_dir = TRY(arguments.path("WORKDIR"));
  form.script = TRY(arguments.path("SCRIPT"));
  form.tokens = TRY(arguments.path("TOKENS"));
  TRY(parse_key_stores(arguments, form));
  form.pid_file = TRY(arguments.path("PIDFILE"));
  form.application.local_dirs = TRY(arguments.paths("LOCAL_DIRS"));
  form.application.log_dirs = TRY(arguments.paths("LOG_DIRS"));
  return form;
}

Result<Form> parse_launch(Arguments& arguments, Application application) {
  Launch form = TRY(parse_launchs_start(arguments, std::move(application)));
  form.cgroups = TRY(parse_cgroups(TRY(arguments.word("cgroups="))));
  if (!arguments.empty()) form.traffic_file = TRY(arguments.path("TC_FILE"));
  return arguments.end(std::move(form));
}

// Up to Hadoop 3.1.0 a cgroups= word follows, which says no more than the file's cgroup-parent.
Result<Form> parse_docker_launch(Arguments& arguments, Application application) {
  LaunchDocker form;
  form.launch = TRY(parse_launchs_start(arguments, std::move(application)));
  form.command_file = TRY(arguments.path("DOCKER_FILE"));
  arguments.accept_starting("cgroups=");
  if (!arguments.empty()) form.launch.traffic_file = TRY(arguments.path("TC_FILE"));
  return arguments.end(std::move(form));
}

Result<Form> parse_signal(Arguments& arguments, Application application) {
  Signal form{std::move(application.run_as)};
  form.pid = TRY(arguments.number("PID", 1, INT32_MAX));
  form.number = TRY(arguments.number("SIGNAL", 0, NSIG - 1));
  return arguments.end(std::move(form));
}

// Before a relaunch the NodeManager names each resource link by a relative PATH, without saying where it is.
// That must delete nothing. The launch clears those links itself.
Result<Form> parse_delete(Arguments& arguments, Application application) {
  const std::string path = TRY(arguments.word("PATH"));
  Delete form{std::move(application.run_as), {}, path.empty()};
  if (arguments.empty() && path.starts_with('/')) form.paths.push_back(path);
  while (!arguments.empty()) {
    const std::string base = TRY(arguments.path("BASE"));
    form.paths.push_back(path.empty() ? base : text(base, "/", path));
  }
  return form;
}

Result<Form> parse_list(Arguments& arguments, Application application) {
  List form{std::move(application.run_as)};
  form.path = TRY(arguments.path("DIR"));
  return arguments.end(std::move(form));
}

Result<Form> parse_sync_sysfs(Arguments& arguments, Application application) {
  application.id = TRY(arguments.name("APP"));
  application.local_dirs = TRY(arguments.paths("LOCAL_DIRS"));
  return arguments.end(SyncSysfs{std::move(application)});
}

struct Command {
  std::string_view name;
  Result<Form> (*parse)(Arguments&, Application);
};

// By Hadoop's number.
constexpr std::array<Command, 7> kCommands = {{{"localize", parse_localize},
                                               {"launch", parse_launch},
                                               {"signal", parse_signal},
                                               {"delete", parse_delete},
                                               {"launch in Docker", parse_docker_launch},
                                               {"list", parse_list},
                                               {"sync sysfs", parse_sync_sysfs}}};

Result<Form> parse_command(Arguments& arguments) {
  Application application;
  application.run_as = TRY(arguments.word("RUNAS"));
  application.submitter = TRY(arguments.name("USER"));
  const std::string digits = TRY(arguments.word("COMMAND"));
  const size_t number = parse_number<size_t>(digits).value_or(kCommands.size());
  if (number >= kCommands.size())
    return refuse(kUnknownCommand, "unknown command ", quote(digits), ": expected 0 to ",
                  kCommands.size() - 1);
  TRY(or_exit(kFailed, check_user_name(application.run_as)));
  return context(kCommands[number].parse(arguments, std::move(application)), kCommands[number].name);
}

Result<Form> parse_mount_cgroups(Arguments& arguments) {
  const std::string hierarchy = TRY(arguments.word("HIERARCHY"));
  const Words names = split(hierarchy, '/');
  if (names.empty() || contains(names, "..")) return fail("invalid HIERARCHY ", quote(hierarchy));
  MountCgroups form{join(names, "/")};
  do {
    const std::string pair = TRY(arguments.word("CONTROLLERS=PATH"));
    const size_t equals = pair.find('=');
    const Words controllers = split(pair.substr(0, equals), ',');
    if (equals == std::string::npos || controllers.empty())
      return fail("expected CONTROLLERS=PATH, not ", quote(pair));
    const std::string path = TRY(absolute("PATH", pair.substr(equals + 1)));
    form.mounts.push_back({controllers, path});
  } while (!arguments.empty());
  return form;
}

std::optional<Device> parse_minor(std::string_view item) {
  const auto minor = parse_number<uint32_t>(item);
  return minor ? std::optional(Device{DeviceKind::kCharacter, 0, *minor}) : std::nullopt;
}

std::optional<Device> parse_device_rule(std::string_view item) {
  const Words parts = split(item, '-');
  if (parts.size() != 3 || (parts[0] != "c" && parts[0] != "b") || parts[2] != "rwm") return std::nullopt;
  auto device = parse_device_numbers(parts[1]);
  if (device && parts[0] == "b") device->kind = DeviceKind::kBlock;
  return device;
}

Result<std::vector<Device>> parse_devices(Arguments& arguments, std::string_view shape,
                                          std::optional<Device> (*parse)(std::string_view)) {
  std::vector<Device> devices;
  for (const auto& item : split(TRY(arguments.word(text("the list of ", shape))), ',')) {
    const auto device = parse(item);
    if (!device) return fail("expected ", shape, ", not ", quote(item));
    devices.push_back(*device);
  }
  return devices;
}

// False if the next word is no option of this module's.
Result<bool> parse_module_option(Arguments& arguments, IsolateDevices& form) {
  const bool generic = form.module == DeviceModule::kDevices;
  if (arguments.accept("--container_id")) {
    form.container = TRY(yarn_container_id(TRY(arguments.word("CID"))));
  } else if (generic && arguments.accept("--excluded_devices")) {
    form.excluded =
        TRY(parse_devices(arguments, "c-MAJOR:MINOR-rwm or b-MAJOR:MINOR-rwm", parse_device_rule));
  } else if (generic && arguments.accept("--allowed_devices")) {
    form.allowed = TRY(parse_devices(arguments, "MAJOR:MINOR", parse_device_numbers));
  } else if (!generic && arguments.accept(text("--excluded_", name_of(form.module), "s"))) {
    form.excluded = TRY(parse_devices(arguments, "MINOR", parse_minor));
  } else {
    return false;
  }
  return true;
}

Result<Form> parse_module(Arguments& arguments, DeviceModule module) {
  IsolateDevices form{module};
  for (bool more = true; more;) more = TRY(parse_module_option(arguments, form));
  if (arguments.empty() && form.container.empty()) return fail("--container_id is missing");
  return arguments.end(std::move(form));
}

Result<Form> parse_inspect(Arguments& arguments) {
  constexpr std::string_view kFlag = "--format=";
  const std::string format = TRY(arguments.word("--format=TEMPLATE"));
  if (!format.starts_with(kFlag)) return fail("expected --format=TEMPLATE, not ", quote(format));
  AskDocker form;
  form.asked.verb = TRY(verb_for_format(format.substr(kFlag.size())));
  form.asked.subject = TRY(yarn_container_id(TRY(arguments.word("CID"))));
  return arguments.end(std::move(form));
}

Result<Form> parse_remove(Arguments& arguments) {
  AskDocker form{{DockerVerb::kRemove}};
  std::string id = TRY(arguments.word("CID"));
  if (!arguments.empty()) form.asked.detail = std::exchange(id, TRY(arguments.word("CID")));
  form.asked.subject = TRY(yarn_container_id(id));
  return arguments.end(std::move(form));
}

Result<Form> parse_option(Arguments& arguments, std::string_view option) {
  constexpr std::string_view kModule = "--module-";
  if (option == "--checksetup") return arguments.end(CheckSetup{});
  if (option == "--mount-cgroups") return parse_mount_cgroups(arguments);
  if (option == "--inspect-docker-container") return parse_inspect(arguments);
  if (option == "--remove-docker-container") return parse_remove(arguments);
  if (option == "--run-docker" || option == "--exec-container") {
    const std::string file = TRY(arguments.path("FILE"));
    return arguments.end(option == "--run-docker" ? Form(RunDocker{file}) : ExecContainer{file});
  }
  if (option == "--run-runc-container") {
    const std::string file = TRY(arguments.path("FILE"));
    return arguments.end(LaunchRunc{file});
  }
  if (option == "--reap-runc-layer-mounts")
    return arguments.number("COUNT", 0, INT32_MAX).and_then([&](int32_t /*count*/) {
      return arguments.end(ReapLayers{});
    });
  if (contains(Words{"--tc-modify-state", "--tc-read-state", "--tc-read-stats"}, option)) {
    const std::string file = TRY(arguments.path("FILE"));
    return arguments.end(ControlTraffic{file, option == "--tc-read-stats"});
  }
  const auto module =
      option.starts_with(kModule) ? enum_named<DeviceModule>(option.substr(kModule.size())) : std::nullopt;
  return module ? parse_module(arguments, *module) : fail("unknown option");
}

}  // namespace

std::optional<Device> parse_device_numbers(std::string_view numbers) {
  const size_t colon = numbers.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto major = parse_number<uint32_t>(numbers.substr(0, colon));
  const auto minor = parse_number<uint32_t>(numbers.substr(colon + 1));
  return major && minor ? std::optional(Device{DeviceKind::kCharacter, *major, *minor}) : std::nullopt;
}

Result<Form> parse_form(const Words& words) {
  Arguments arguments(words);
  if (words.empty() || !words.front().starts_with("--"))
    return or_exit(kBadArguments, parse_command(arguments));
  const std::string option = TRY(arguments.word("an option"));
  return or_exit(kBadArguments, context(parse_option(arguments, option), printable(option)));
}

}  // namespace bobbin::frontend
