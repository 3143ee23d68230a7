// A launch in Docker. The engine starts Bobbin's init in the image, and that calls back over a socket. So the
// job gets its command, environment and streams as any other does, and only once its limits hold.
//
//   launcher (root) --> docker run --> the engine --> bobbin-init, as the user
//         `--> the service account --> bobbin-monitor
#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "cgroups/limits.h"
#include "common/operations.h"
#include "common/process.h"
#include "common/socket.h"
#include "helper/docker/engine.h"
#include "helper/docker/policy.h"
#include "helper/docker/staging.h"
#include "helper/module/labels.h"
#include "helper/module/pattern.h"
#include "helper/shared/directories.h"
#include "helper/shared/monitor.h"
#include "helper/shared/mounts.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {
namespace {

using op::Launch;

constexpr int kCallBackMs = 60'000;

// Until the container is there, all that the engine can lack is the image.
template <class T>
Result<T> of_image(Result<T> result) {
  if (failed_with(result, ENOENT)) result.error().number = kImageIsGone;
  return result;
}

// On v1, "no limit" is a huge number, or -1.
void take_ceilings(const cgroups::Cgroup& cgroup, Limits& limits) {
  const uint64_t memory = cgroup.number(cgroup.is_v2() ? "memory.max" : "memory.limit_in_bytes").value_or(0);
  if (memory != 0 && memory < uint64_t{1} << 62) limits.memory_bytes = memory;
  const auto read = [&](const char* file) { return cgroup.read(file).value_or(""); };
  const Words cpu = split(
      cgroup.is_v2() ? read("cpu.max") : text(read("cpu.cfs_quota_us"), " ", read("cpu.cfs_period_us")), ' ');
  const auto quota = cpu.size() == 2 ? parse_number<uint32_t>(cpu[0]) : std::nullopt;
  const auto period = quota ? parse_number<uint32_t>(cpu[1]).value_or(0) : 0;
  if (quota && period != 0) limits.millicpus = std::max<uint64_t>(uint64_t{*quota} * 1000 / period, 10);
}

// No call sets limits or cgroups through a pidfd. While the init lives, its pid has not been another's.
Result<> check_alive(const Fd& process) {
  pollfd ended{process.get(), POLLIN, 0};
  return poll(&ended, 1, 0) == 0 ? Result<>() : fail("Bobbin's init ended in the image");
}

Result<> adopt(const cgroups::Place& place, const Fd& process, pid_t pid) {
  TRY(check(mkdirat(place.hierarchy->root.get(), place.path.c_str(), 0755), "make cgroup ",
            place.absolute()));
  const cgroups::Cgroup cgroup = TRY(place.open());
  TRY(check_alive(process));
  return cgroup.write("cgroup.procs", text(pid));
}

class DockerLauncher {
 public:
  DockerLauncher(const Context& helper, const op::LaunchDocker& request, Call& call, const Engine& engine,
                 const PermittedUser& user)
      : helper_(helper),
        launch_(request.launch),
        asked_(request.docker),
        output_dir_(request.output_dir),
        gpu_variables_(request.gpu_variables),
        call_(call),
        engine_(engine),
        user_(user) {}

  Result<> run(const Inheritance& inherited) {
    const std::string image = TRY(image_reference(asked_.image));
    if (contains(image, '@') && !TRY(of_image(engine_.has_name(image))))
      return fail(Cause::kDenied, quote(image), " is the digest of an image that came from no registry");
    add(TRY(policy_.arguments()));
    add(TRY(policy_.gpu_arguments(gpu_variables_)));
    TRY(add_limits(inherited));
    TRY(add_label());
    TRY(give_directories(helper_.service, user_, launch_.directories));
    for (const DockerMount& mount : asked_.mounts) TRY(approve(mount));
    TRY(open_output());
    Record record = record_of(helper_, launch_, user_, inherited);
    record.isolation = Isolation::kDocker;
    record.docker = {is_beneath_parent_ ? asked_.cgroup_parent : "", {}, asked_.is_waiver()};
    TRY(helper_.records.create(launch_.id, record));
    TRY(stage());
    add({image, "attach"});
    const std::string engine_id(trim(TRY(start_container())));
    const Fd init = TRY(hear_from_init());
    const pid_t pid = TRY(peer_of(init)).pid;
    const Fd process = TRY(open_pidfd(pid));
    record.docker.cgroups = TRY(cgroups_of(pid, engine_id));
    const auto own = missing_cgroup(record.docker.cgroups);
    if (own) record.docker.cgroups.push_back(own->absolute());
    TRY(helper_.records.replace(launch_.id, record));
    if (own) TRY(blame(Cause::kCgroup, adopt(*own, process, pid)));
    // An engine that does not label its containers ignores the options.
    if (!asked_.privileged)
      TRY(context(labels::check_job(pid, launch_.id.str()), "start dockerd with --selinux-enabled"));
    const auto placement = TRY(helper_.placement_of(launch_.id, record));
    TRY(blame(Cause::kCgroup,
              cgroups::apply_allocation(placement, {limits_, {launch_.execution_type, inherited.nice()}})));
    TRY(blame(Cause::kCgroup, pass_on_traffic_class(placement)));
    for (const auto& [opened, mount] : sources_) {
      if (opened && mount->writable) TRY(make_writable(process, opened, mount->target));
    }
    TRY(check_alive(process));
    TRY(inherited.apply_to(pid));
    if (asked_.is_waiver()) TRY(tell_monitor_of_exit(engine_id));
    TRY(send_bytes(init, "streams",
                   std::array{descriptor(Launch::kStdin), descriptor(Launch::kStdout),
                              descriptor(Launch::kStderr), descriptor(Launch::kPlan)}));
    return become_monitor(helper_, launch_, call_,
                          {pid, user_.account().uid, join(record.docker.cgroups, " ")},
                          TRY(placement.front().open()), init);
  }

 private:
  struct Source {
    Fd opened;  // none for a volume
    const DockerMount* mount;
  };

  int descriptor(size_t index) const { return call_.descriptors[index].get(); }
  void add(const Words& words) { arguments_.insert(arguments_.end(), words.begin(), words.end()); }

  // The engine is told too, because systemd puts back the limits that it knows of whenever it reloads.
  Result<> add_limits(const Inheritance& inherited) {
    if (!asked_.cgroup_parent.empty()) TRY(follow_nodemanagers_cgroup());
    const Limits& limits = limits_;
    if (limits.memory_bytes != 0)
      add({text("--memory=", std::max<uint64_t>(limits.memory_bytes, 16 << 20)), "--memory-swap=-1"});
    if (limits.millicpus != 0)
      add({"--cpu-period=100000", text("--cpu-quota=", uint64_t{limits.millicpus} * 100)});
    if (limits.pids != 0) add({text("--pids-limit=", std::max(limits.pids, 32U))});
    add({text("--oom-score-adj=", oom_score_for(launch_.execution_type, inherited.oom_score()))});
    return {};
  }

  // The systemd driver takes only a slice as a parent. A container that stays outside gets the same ceilings
  // instead, but no weight: elsewhere in the tree that could be a priority which the caller lacks.
  Result<> follow_nodemanagers_cgroup() {
    const auto cgroups = TRY(blame(Cause::kDenied, open_cgroup_parent()));
    is_beneath_parent_ = policy_.takes_cgroup_parent() &&
                         trim(TRY(engine_.run({"info", "--format={{.CgroupDriver}}"}))) != "systemd";
    if (is_beneath_parent_) add({"--cgroup-parent=" + asked_.cgroup_parent});
    for (size_t index = 0; !is_beneath_parent_ && index < cgroups.size(); ++index) {
      take_ceilings(cgroups[index], limits_);
      traffic_class_ = cgroups[index].number("net_cls.classid").value_or(traffic_class_);
    }
    return {};
  }

  Result<> pass_on_traffic_class(const cgroups::Placement& placement) const {
    if (traffic_class_ == 0) return {};
    for (const cgroups::Place& place : placement) {
      if (place.hierarchy->has("net_cls"))
        return TRY(place.open()).write("net_cls.classid", text(traffic_class_));
    }
    return fail("the engine gave the container no net_cls cgroup, so its traffic cannot be shaped");
  }

  Result<> add_label() {
    if (asked_.privileged || TRY(labels::context_for(labels::kContainer)).empty()) return {};
    add({text("--security-opt=label=type:", labels::kContainer),
         "--security-opt=label=level:" + labels::level_of(launch_.id.str())});
    return {};
  }

  Result<std::vector<cgroups::Cgroup>> open_cgroup_parent() const {
    const std::string& parent = asked_.cgroup_parent;
    const auto names = path_names(parent);
    const std::string path = join(names, "/");
    const bool is_plain = parent == "/" + path && is_made_of(path, "_./-") && !contains(names, "..") &&
                          names.back() == launch_.id.str();
    std::vector<cgroups::Cgroup> found;
    for (size_t index = 0; is_plain && index < helper_.layout.size(); ++index) {
      if (auto cgroup = helper_.open_cgroup({&helper_.layout[index], path, true}))
        found.push_back(std::move(*cgroup));
    }
    if (!found.empty()) return found;
    return fail("cgroup-parent ", quote(parent), " is not a cgroup that the service account made for ",
                launch_.id);
  }

  // A directory that this launch has given the user, and the cache, need no allow-list.
  Result<> approve(const DockerMount& mount) {
    const bool is_cache =
        !mount.writable && mount.source == TRY(engine_.config().directory("cache.dir", "cache"));
    const bool own =
        is_cache || std::any_of(launch_.directories.begin(), launch_.directories.end(),
                                [&](const auto& each) { return each.required && each.path == mount.source; });
    if (!own && !policy_.takes_mounts()) return {};
    Fd opened;
    if (mount.source.starts_with('/'))
      opened = TRY(blame(
          Cause::kDenied,
          context(acting_as(user_.account(), [&] { return open_path(mount.source, O_PATH); }), "mount")));
    const bool exempt = own && is_made_of("x" + mount.target, "/") &&
                        (is_cache || TRY(opened.status()).st_uid == user_.account().uid);
    if (!exempt) TRY(policy_.check_mount(mount, opened ? TRY(path_of(opened)) : mount.source));
    sources_.push_back({std::move(opened), &mount});
    return {};
  }

  Result<> open_output() {
    if (output_dir_.empty()) return {};
    for (const auto& [index, name] :
         {std::pair{Launch::kStdout, "/stdout.txt"}, std::pair{Launch::kStderr, "/stderr.txt"}}) {
      const std::string path = output_dir_ + name;
      call_.descriptors[index] = TRY(acting_as(user_.account(), [&] {
        return open_path(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK, 0640);
      }));
    }
    return {};
  }

  Result<> stage() {
    Staging staging = TRY(Staging::make(launch_.id));
    const std::string init = TRY(staging.add_init(helper_.programs.init, listener_));
    add({text("--mount=type=bind,readonly,source=", init, ",target=", kDockerInitDirectory)});
    for (const auto& [opened, mount] : sources_) {
      const std::string source = opened ? "bind,source=" + TRY(staging.add(opened, mount->writable))
                                        : "volume,source=" + mount->source;
      add({text("--mount=type=", source, ",target=", mount->target, mount->writable ? "" : ",readonly",
                opened && mount->follows_host ? ",bind-propagation=rslave" : "")});
    }
    return {};
  }

  Result<std::string> start_container() const {
    auto started = of_image(engine_.run(arguments_));
    if (!started && started.error().message.find("source path does not exist") != std::string::npos)
      started.error().message +=
          "; the engine must see the daemon's mounts, so start the daemon in the host's mount namespace";
    return started;
  }

  // Such a job takes its init's place, so only the engine learns its status. The monitor reads that on its
  // input.
  Result<> tell_monitor_of_exit(const std::string& engine_id) const {
    const FdPair pipe = TRY(make_pipe());
    TRY(engine_.start({"wait", engine_id}, {STDIN_FILENO, pipe.second.get(), STDERR_FILENO}));
    return check(dup2(pipe.first.get(), STDIN_FILENO), "dup2");
  }

  Result<Fd> hear_from_init() const {
    pollfd calling{listener_.get(), POLLIN, 0};
    if (poll(&calling, 1, kCallBackMs) <= 0) return fail("Bobbin's init did not start in the image");
    return own(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept");
  }

  // Under either driver a cgroup's name holds the engine's id. So whoever has called, no other is taken.
  Result<Words> cgroups_of(pid_t pid, const std::string& engine_id) const {
    Words found;
    for (const auto& line : split(TRY(read_path(text("/proc/", pid, "/cgroup"), 1 << 20)), '\n')) {
      const size_t first = line.find(':');
      const size_t second = line.find(':', first + 1);
      const Words controllers = split(line.substr(first + 1, second - first - 1), ',');
      const std::string path = line.substr(second + 1);
      if (!is_image_id("sha256:" + engine_id) || split_path(path).name.find(engine_id) == std::string::npos)
        continue;
      for (const cgroups::Hierarchy& each : helper_.layout) {
        const bool unified = &each == &helper_.layout.front();
        if (controllers.empty() ? unified : !unified && each.has(controllers.front()))
          found.push_back(each.mount + path);
      }
    }
    return found;
  }

  // On a cgroup v1 host the engine gives its container none in v2, which is where a job is frozen and killed.
  std::optional<cgroups::Place> missing_cgroup(const Words& engines) const {
    if (engines.empty() || cgroups::place_in_engines(helper_.layout, engines)) return std::nullopt;
    return own_cgroup(helper_.layout, helper_.cgroup_parent, launch_.id);
  }

  const Context& helper_;
  const Launch& launch_;
  const DockerOptions& asked_;
  const std::string& output_dir_;
  const Words& gpu_variables_;
  Call& call_;
  const Engine& engine_;
  const PermittedUser& user_;
  DockerPolicy policy_{engine_.config(), asked_, user_.account(),
                       [this](const auto& pattern, const auto& path) -> Result<bool> {
                         return matches_without_privilege(TRY(cache_account(helper_.service)), pattern, path);
                       }};
  Words arguments_ = {"run",
                      "--detach",
                      "--pull=never",
                      "--init=false",
                      "--no-healthcheck",
                      "--log-driver=none",

                      "--name=" + engine_name(launch_.id, helper_.cgroup_parent),
                      text("--entrypoint=", kDockerInitDirectory, "/init")};
  std::vector<Source> sources_;
  Limits limits_ = launch_.limits;
  uint64_t traffic_class_ = 0;
  bool is_beneath_parent_ = false;
  Fd listener_;
};

}  // namespace

template <>
Result<> perform(const Context& helper, const op::LaunchDocker& request, Call& call) {
  if (call.descriptors.size() != Launch::kFirstFile)
    return fail(Cause::kInvalid, "a launch needs ", int{Launch::kFirstFile}, " descriptors");
  const Engine engine = TRY(Engine::open());
  const PermittedUser user = TRY(PermittedUser::check(request.launch.user));
  return DockerLauncher(helper, request, call, engine, user)
      .run(TRY(inheritance_for(helper, request.launch)));
}

}  // namespace bobbin::helper
