// Hadoop's Docker forms, and --exec-container.
#include <unistd.h>

#include "common/paths.h"
#include "common/process.h"
#include "common/terminal.h"
#include "executor/client/client.h"
#include "executor/client/configuration.h"
#include "executor/frontend/command_file.h"
#include "executor/frontend/host.h"
#include "executor/frontend/launch.h"
#include "executor/json/units.h"

namespace bobbin::frontend {
namespace {

// The helper checks too; this gives Hadoop's code for it.
Result<> require_docker() {
  if (TRY(client::read_config()).has_docker()) return {};
  return refuse(kFeatureDisabled, "feature disabled: Docker needs module.enabled=true under [docker] in ",
                paths::config_file());
}

Result<CommandFile> read_command_file(const std::string& path) {
  return or_exit(kDockerRefused,
                 context(read_given_file(path, kMaxCommandFileBytes).and_then(CommandFile::parse), path));
}

Result<int> ask(const api::DockerParameters& asked) {
  const auto reply = client::Client().call<api::OutputReply>(api::nodemanager_method("Docker"), asked);
  if (reply) return write_all(STDOUT_FILENO, reply->output).map([] { return 0; });
  const bool refused = asked.verb == DockerVerb::kRemove || reply.error().cause == Cause::kDenied ||
                       reply.error().cause == Cause::kInvalid;
  return refuse(refused ? kDockerRefused : kDockerFailed, reply.error().message);
}

// Nothing else of the file is used, since root's `docker` would run the programs that it names.
Result<std::string> read_login(const std::string& directory, const std::string& image) {
  if (directory.empty()) return "";
  const std::string path = directory + "/config.json";
  return context(read_given_file(path, kMaxCommandFileBytes).and_then([&](const auto& content) {
    return login_for(content, image);
  }),
                 path);
}

// For `start`, the daemon has the rest from the launch before.
Result<api::DockerLaunch> read_launch(const CommandFile& file, const std::string& container,
                                      api::Spec& spec) {
  if (TRY(file.name()) != container) return fail("it names ", file.get("name"), ", not ", container);
  spec.command = file.list("launch-command");
  if (file.get("docker-command") == "start") return api::DockerLaunch{.again = true};
  if (file.get("docker-command") != "run") return fail("docker-command must be run or start");
  if (!file.get("environ").empty()) {
    spec.environment = split(TRY(read_given_file(file.get("environ"), kMaxCommandFileBytes)), '\n');
    std::erase_if(spec.environment,
                  [](const auto& line) { return line.starts_with('=') || !contains(line, '='); });
  }
  const DockerOptions options = TRY(file.options());
  spec.image = options.image;
  const std::string login = TRY(read_login(file.get("docker-config"), options.image));
  return api::DockerLaunch{options, file.get("workdir"), false, login};
}

Result<int> enter_docker(const CommandFile& file) {
  TRY(require_docker());
  const Words command = file.list("launch-command");
  const auto shell = command.empty() ? std::nullopt : enum_named<Shell>(split_path(command.front()).name);
  if (file.get("docker-command") != "exec" || !shell)
    return refuse(kDockerRefused, "expected exec, of /bin/bash or /bin/sh");
  const std::string id = TRY(or_exit(kDockerRefused, file.name()));
  const auto ended = client::Client().call<api::ShellReply>(
      api::nodemanager_method("Shell"), api::ShellParameters{id, *shell}, {{STDIN_FILENO, STDOUT_FILENO}});
  return TRY(or_exit(kDockerFailed, ended)).exit_status;
}

// A container of its own, in the job's work directory. It ends with this process.
Result<int> open_shell(const CommandFile& file) {
  if (file.get("command") != "exec" || file.list("launch-command").empty())
    return refuse(kBadArguments, "expected command=exec and a launch-command");
  api::Spec spec{.id = "shell-" + random_hex(12),
                 .user = file.get("user"),
                 .command = {"/usr/bin/env", "-C", file.get("workdir"), "setsid", "--ctty", "--wait"},
                 .environment = {"TERM=xterm"},
                 .isolation = lightest_isolation(),
                 .attach = true,
                 .auto_remove = true,
                 .token = random_hex(32)};
  for (const auto& word : file.list("launch-command")) spec.command.push_back(word);
  FdPair terminal = TRY(open_terminal());
  FdPair lifeline = TRY(make_pipe());
  const pid_t caller = fork();
  TRY(check(caller, "fork"));
  if (caller == 0) {
    lifeline.second.close();
    const int stream = terminal.second.get();
    const auto ended = client::Client().call_for_container("Run", api::RunParameters{spec, true},
                                                           {{stream, stream, stream, lifeline.first.get()}});
    if (!ended) remark(ended.error().message);
    _exit(ended ? ended->exit_status : exit_code_of(ended.error()));
  }
  terminal.second.close();
  relay_terminal(terminal.first, STDIN_FILENO, STDOUT_FILENO);
  lifeline.second.close();
  return wait_for_child(caller);
}

}  // namespace

Result<int> perform(LaunchDocker form) {
  TRY(require_docker());
  const CommandFile file = TRY(read_command_file(form.command_file));
  Described container = TRY(describe(form.launch));
  container.spec.isolation = Isolation::kDocker;
  auto docker = TRY(or_exit(
      kDockerRefused, context(read_launch(file, form.launch.container, container.spec), form.command_file)));
  const std::string usual = TRY(usual_cgroup_path(form.launch.container));
  if (docker.options.cgroup_parent.empty() && !TRY(cgroups_named(usual)).empty())
    docker.options.cgroup_parent = usual;
  const Fd null = TRY(open_path("/dev/null", O_RDONLY));
  if (const int status = TRY(prepare_directories(form.launch, container, null)); status != 0) return status;
  container.layout.launch.docker = docker;
  return run(std::move(container), form.launch.application, null);
}

Result<int> perform(const RunDocker& form) {
  TRY(require_docker());
  return ask(TRY(or_exit(kDockerRefused, context(TRY(read_command_file(form.command_file)).short_command(),
                                                 form.command_file))));
}

Result<int> perform(const AskDocker& form) {
  TRY(require_docker());
  return ask(form.asked);
}

Result<int> perform(const ExecContainer& form) {
  if (!TRY(client::read_config()).enabled(kTopSection, "feature.terminal.enabled"))
    return refuse(kFeatureDisabled, "feature disabled: a terminal needs feature.terminal.enabled=true in ",
                  paths::config_file());
  const CommandFile file = TRY(read_command_file(form.command_file));
  return file.is_docker() ? enter_docker(file) : open_shell(file);
}

}  // namespace bobbin::frontend
