// The operations on Docker, other than a launch.
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/operations.h"
#include "common/paths.h"
#include "common/process.h"
#include "common/socket.h"
#include "common/terminal.h"
#include "common/trusted_path.h"
#include "helper/docker/engine.h"
#include "helper/docker/policy.h"
#include "helper/docker/staging.h"
#include "helper/shared/members.h"
#include "helper/shared/monitor.h"
#include "helper/shared/mounts.h"
#include "helper/shared/perform.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {
namespace {

using Output = Result<std::string>;

// The engine deletes an image's one tag along with it.
Output remove_unnamed(const Engine& engine, const std::string& id) {
  if (!is_image_id(id)) return fail(Cause::kInvalid, quote(id), " is not an image's id");
  if (TRY(engine.has_name(id)))
    return fail(Cause::kState, "the image ", id, " has been given a name, so it is no longer Bobbin's");
  return engine.run({"image", "rm", "--no-prune", id});
}

// The client gets a configuration that root has written, which names no program. It is in a mount namespace
// that ends with this process.
Result<> write_login(const std::string& image, const std::string& login) {
  const auto is_base64 = [](unsigned char each) {
    return std::isalnum(each) != 0 || contains(std::string_view("+/="), static_cast<char>(each));
  };
  if (!std::ranges::all_of(login, is_base64))
    return fail(Cause::kInvalid, "the registry's credentials are not in base64");
  const std::string registry =
      registry_of(image) == "docker.io" ? "https://index.docker.io/v1/" : registry_of(image);
  TRY(check(unshare(CLONE_NEWNS), "make a mount namespace").and_then([] {
    return set_propagation(MS_PRIVATE);
  }));
  TRY(mount_on(TRY(open_trusted(paths::docker_directory(), kDirectory)), "tmpfs",
               "nosuid,nodev,noexec,mode=700,size=1m"));
  const Fd file =
      TRY(open_path(paths::docker_directory() + "/config.json", O_WRONLY | O_CREAT | O_EXCL, 0600));
  return write_all(file.get(), text(R"({"auths":{")", registry, R"(":{"auth":")", login, R"("}}})"));
}

Output pull(const Engine& engine, const std::string& image, const std::string& login) {
  if (login.empty()) return engine.run_long({"pull", "--quiet", image});
  return context(engine.run_long({"--config=" + paths::docker_directory(), "pull", "--quiet", image}),
                 "with the job's credentials");
}

Output create_volume(const Engine& engine, const std::string& name, const std::string& driver) {
  if (!is_made_of(name, "_.-")) return fail(Cause::kInvalid, "invalid volume name ", quote(name));
  if (!contains(engine.config().list(kDockerSection, "docker.allowed.volume-drivers"), driver))
    return fail(Cause::kDenied, "the driver ", quote(driver), " is not in docker.allowed.volume-drivers in ",
                paths::config_file());
  return engine.run({"volume", "create", "--driver=" + driver, name});
}

// The engine makes a container's parent in every v1 hierarchy, and leaves those that the NodeManager knows
// nothing of. They are removed only beneath a path that, in some hierarchy, is the service account's.
void remove_engines_parents(const Context& helper, const std::string& parent) {
  const PathParts parts = split_path(join(path_names(parent), "/"));
  const std::string& name = parts.name;
  auto is_services = [&](const cgroups::Hierarchy& hierarchy) {
    const auto status = open_beneath(hierarchy.root, parts.parent, O_PATH).and_then([](const Fd& each) {
      return each.status();
    });
    return status && status->st_uid == helper.service.account.uid;
  };
  if (std::ranges::none_of(helper.layout, is_services)) return;
  for (const cgroups::Hierarchy& hierarchy : helper.layout) {
    const auto directory = open_beneath(hierarchy.root, parts.parent, kDirectory);
    struct stat status {};
    if (directory && is_yarn_container_id(name) && fstatat(directory->get(), name.c_str(), &status, 0) == 0 &&
        status.st_uid == 0)
      unlinkat(directory->get(), name.c_str(), AT_REMOVEDIR);
  }
}

Output remove_container(const Context& helper, const Engine& engine, const std::string& name,
                        const std::string& parent) {
  auto removed = engine.run({"rm", "--force", "--volumes", name});
  if (!removed && !failed_with(removed, ENOENT)) return removed;
  remove_engines_parents(helper, parent);
  return removed.value_or("");
}

const char* format_for(DockerVerb verb) {
  if (verb == DockerVerb::kStatusAndStopSignal) return "{{.State.Status}},{{.Config.StopSignal}}";
  if (verb == DockerVerb::kPorts) return "{{json .NetworkSettings.Ports}}";
  if (verb == DockerVerb::kAddresses)
    return "{{range(.NetworkSettings.Networks)}}{{.IPAddress}},{{end}}{{.Config.Hostname}}";
  return verb == DockerVerb::kExitCode ? "{{.State.Status}} {{.State.ExitCode}}" : "{{.State.Status}}";
}

Output act_on_container(const Context& helper, const Engine& engine, const op::Docker& request) {
  const ContainerId id = TRY(ContainerId::parse(request.subject));
  const std::string name = engine_name(id, helper.cgroup_parent);
  if (request.verb == DockerVerb::kRemove)
    return remove_container(helper, engine, name, text(request.detail, "/", id));
  if (request.verb != DockerVerb::kKill && request.verb != DockerVerb::kStop)
    return engine.run({"container", "inspect", text("--format=", format_for(request.verb)), name});
  if (!parse_number<uint16_t>(request.detail))
    return fail(Cause::kInvalid, quote(request.detail), " is not a number");
  return request.verb == DockerVerb::kKill ? engine.run({"kill", "--signal=" + request.detail, name})
                                           : engine.run({"stop", "-t", request.detail, name});
}

Output act(const Context& helper, const Engine& engine, const op::Docker& request) {
  switch (request.verb) {
    case DockerVerb::kInspectImage:
      return engine.run({"image", "inspect",
                         R"(--format={"config":{{json .Config}},"layers":{{json .RootFS.Layers}}})",
                         TRY(image_reference(request.subject))});
    case DockerVerb::kPull:
      return pull(engine, TRY(image_reference(request.subject)), request.login);
    case DockerVerb::kListImages:
      return engine.run({"images", "--all", "--no-trunc", "--format={{.ID}} {{.Repository}}:{{.Tag}}"});
    case DockerVerb::kRemoveImage:
      return remove_unnamed(engine, request.subject);
    case DockerVerb::kCreateVolume:
      return create_volume(engine, request.subject, request.detail);
    case DockerVerb::kListVolumes:
      return engine.run({"volume", "ls", "--format={{.Name}},{{.Driver}}"});
    default:
      return act_on_container(helper, engine, request);
  }
}

// Returns only on failure. The word "rewrite" leaves the localizer that one task, whatever the caller wrote.
Result<> become_rewriter(const Context& helper, const Call& call, const Fd& archive, const Fd& pipe) {
  TRY(become_worker(helper, TRY(cache_account(helper.service)), call));
  std::vector<int> descriptors = numbers_of(call.descriptors);
  descriptors[op::StartWorker::kOutput] = pipe.get();
  descriptors.push_back(archive.get());
  return execute(helper.programs.localizer, {"bobbin-localizer", "rewrite"}, {}, descriptors);
}

}  // namespace

template <>
Result<> perform(const Context& helper, const op::Docker& request, Call& call) {
  if (!request.login.empty()) TRY(write_login(TRY(image_reference(request.subject)), request.login));
  TRY(bound_capabilities(op::kEngine));
  TRY(keep_capabilities(op::kEngine, op::kEngine));
  call.output = TRY(act(helper, TRY(Engine::open()), request));
  return {};
}

template <>
Result<> perform(const Context& helper, const op::LoadImage& request, Call& call) {
  const Engine engine = TRY(Engine::open());
  const PermittedUser user = TRY(PermittedUser::check(request.user));
  const Fd archive = TRY(acting_as(
      user.account(), [&] { return open_path(request.archive, O_RDONLY | O_NONBLOCK | O_NOCTTY); }));
  if (!S_ISREG(TRY(archive.status()).st_mode))
    return fail(printable(request.archive), " is not a regular file");
  FdPair pipe = TRY(make_pipe());
  fcntl(pipe.first.get(), F_SETPIPE_SZ, 1 << 20);
  const pid_t rewriter = fork();
  TRY(check(rewriter, "fork"));
  if (rewriter == 0) {
    call.answer(Failure(become_rewriter(helper, call, archive, pipe.second).error()));
    _exit(1);
  }
  pipe.second.close();
  call.output = TRY(engine.run_long({"load", "--quiet"}, std::move(pipe.first)));
  return {};
}

template <>
Result<> perform(const Context& helper, const op::SignalDocker& request, Call& /*call*/) {
  if (!TRY(helper.records.read(request.id)).docker.runs_as_images_user)
    return fail(Cause::kDenied, request.id, " does not run as its image's user, so root does not signal it");
  return signal_job(TRY(hold_leader(helper, request.id, request.leader)), request.leader, request.signal);
}

// The job is killed first, so that it ends even while the engine is down.
template <>
Result<> perform(const Context& helper, const op::ReleaseDocker& request, Call& /*call*/) {
  auto found = helper.records.read(request.id);
  if (failed_with(found, ENOENT)) return helper.records.remove(request.id);
  const Record record = TRY(std::move(found));
  if (record.isolation != Isolation::kDocker)
    return fail(Cause::kInvalid, request.id, " is not a Docker container");
  if (const auto cgroup = helper.cgroup_of(request.id)) (void)cgroup->write("cgroup.kill", "1");
  TRY(Staging::remove(request.id));
  TRY(remove_container(helper, TRY(Engine::open()), engine_name(request.id, record.cgroup_parent),
                       record.docker.parent));
  const cgroups::Place own = own_cgroup(helper.layout, record.cgroup_parent, request.id);
  if (unlinkat(own.hierarchy->root.get(), own.path.c_str(), AT_REMOVEDIR) < 0 && errno != ENOENT)
    return fail_with_errno(errno, "remove cgroup ", own.absolute());
  return helper.records.remove(request.id);
}

template <>
Result<> perform(const Context& helper, const op::DockerShell& request, Call& call) {
  if (call.descriptors.size() != 2) return fail(Cause::kInvalid, "a shell needs 2 descriptors");
  const Engine engine = TRY(Engine::open());
  if (!engine.config().enabled(kTopSection, "feature.terminal.enabled"))
    return fail(Cause::kDenied, "feature disabled: set feature.terminal.enabled=true in ",
                paths::config_file());
  const Record record = TRY(helper.records.read(request.id));
  if (record.isolation != Isolation::kDocker)
    return fail(Cause::kInvalid, request.id, " is not a Docker container");
  TRY(PermittedUser::check(record.user));
  FdPair terminal = TRY(open_terminal());
  const Words exec = {"exec",
                      "--interactive",
                      "--tty",
                      engine_name(request.id, record.cgroup_parent),
                      text("/bin/", name_of(request.shell)),
                      "-i"};
  const pid_t client = TRY(engine.start(exec, std::vector(3, terminal.second.get())));
  terminal.second.close();
  TRY(helper.callers_own.apply());
  TRY(become(helper.service.account));
  (void)signal(SIGPIPE, SIG_IGN);
  relay_terminal(terminal.first, call.descriptors[0].get(), call.descriptors[1].get());
  terminal.first.close();
  call.answer(TRY(wait_for_child(client)));
  return {};
}

}  // namespace bobbin::helper
