// Commands 0 and 1: the localizer and the job. Each is a container that this process waits for.
#include "executor/frontend/launch.h"

#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdio>

#include "common/isolation.h"
#include "common/paths.h"
#include "executor/client/client.h"
#include "executor/client/configuration.h"
#include "executor/frontend/description.h"
#include "executor/frontend/host.h"
#include "executor/frontend/user_files.h"
#include "executor/json/units.h"

namespace bobbin::frontend {
namespace {

constexpr size_t kMaxScriptBytes = 256 << 20;

// File systems that make inodes as they need them report none.
bool has_room(const std::string& directory) {
  struct statvfs disk {};
  return access(directory.c_str(), W_OK | X_OK) == 0 && statvfs(directory.c_str(), &disk) == 0 &&
         (disk.f_blocks == 0 || disk.f_bavail > 0) && (disk.f_files == 0 || disk.f_favail > 0);
}

// A disk that has failed, or is full, is left out. If all have, the helper is left to say what is wrong with
// the first.
void keep_writable(Words& roots, const char* beneath) {
  const std::string first = roots.front();
  std::erase_if(roots, [&](const auto& root) { return !has_room(root + beneath); });
  if (roots.empty()) roots.push_back(first);
}

void drop_failed_disks(Application& application) {
  keep_writable(application.local_dirs, "/usercache");
  keep_writable(application.log_dirs, "");
}

Result<Fd> open_source(const std::string& path) {
  Fd file = TRY(or_exit(kUnreadableFile, open_path(path, O_RDONLY | O_NONBLOCK)));
  if (!S_ISREG(TRY(file.status()).st_mode)) return refuse(kUnreadableFile, path, " is not a regular file");
  return file;
}

// Code 24 takes the node out until the NodeManager restarts. So it is given only for a fault that is in the
// file, and still there: not for a name service that did not answer, or a process that ran out of something.
bool configuration_is_broken() {
  if (access(paths::config_file().c_str(), F_OK) < 0) return errno == ENOENT;
  if (!open_path(paths::config_file(), O_RDONLY)) return false;
  const auto config = Config::load();
  if (!config) return config.error().number == 0;
  return !config->number(kTopSection, "min.user.id", 0) || !config->get(kTopSection, kGroupKey) ||
         !config->get(kBobbinSection, "service.user");
}

ExitCode code_for_refusal(const Error& error, const Application& application) {
  const std::string cache = printable(user_cache(application, application.local_dirs.front()));
  switch (error.cause) {
    case Cause::kUser:
      return kFailed;
    case Cause::kDirectory:
      return error.message.find(cache) != std::string::npos ? kUserDirectory : kFailed;
    case Cause::kCgroup:
      return kCgroupFailed;
    case Cause::kConfiguration:
      return configuration_is_broken() ? kBadConfiguration : kBobbinFailed;
    default:
      return kBobbinFailed;
  }
}

void name_noexec_mount(const std::string& program) {
  const auto mount = mount_of(split_path(program).parent);
  if (mount && contains(mount->options, "noexec"))
    remark(text(mount->path, " is mounted noexec: run `mount -o remount,exec ", mount->path, "`"));
}

Result<> read_description(const std::string& path, api::Spec& spec) {
  auto file = open_path(path, O_RDONLY | O_NONBLOCK);
  if (failed_with(file, ENOENT)) return {};
  return apply_description(TRY(read_all(TRY(std::move(file)), kMaxDescriptionBytes)), spec);
}

// Where an old link leads to a directory, the script's `ln -sf` would write into that directory, and fail.
// If they cannot be removed, the launch itself says why.
void remove_old_links(const Launch& form, std::string_view script) {
  if (access(form.work_dir.c_str(), F_OK) < 0) return;
  task::RemoveLinks work{form.work_dir};
  for (const api::LocalResource& link : links_in(script)) work.links.push_back(link.name);
  if (!work.links.empty()) (void)work_as(form.application.run_as, "RemoveLinks", work);
}

// The monitor saw a kill. The plug-in passes the note on to the ApplicationMaster.
void note_departure(const std::string& pid_file, const api::Container& moved) {
  for (const auto& [suffix, content] :
       {std::pair{".moved", moved.diagnostics}, std::pair{".exitcode", text(moved.exit_status)}}) {
    const std::string draft = text(pid_file, suffix, ".tmp");
    const auto file = open_path(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0700);
    if (file && write_all(file->get(), content))
      (void)std::rename(draft.c_str(), (pid_file + suffix).c_str());
  }
}

// A nice level counts against the NodeManager itself only in the NodeManager's cgroup, where Hadoop's
// executor leaves the job. A service needs a cgroup of its own to divide, and an opportunistic job one that
// is idle.
void yield_to_nodemanager(const api::Spec& spec, Words& cgroups) {
  if (!cgroups.empty() || getpriority(PRIO_PROCESS, 0) <= 0 || spec.service ||
      spec.execution_type == ExecutionType::kOpportunistic)
    return;
  if (const auto own = own_cpu_cgroup()) cgroups.push_back(*own);
}

void share_disks(const Application& application, Words& shared) {
  shared = application.local_dirs;
  for (const auto& root : application.log_dirs) {
    if (!contains(shared, root)) shared.push_back(root);
  }
}

}  // namespace

Result<std::string> read_given_file(const std::string& path, size_t limit) {
  return read_all(TRY(open_source(path)), limit);
}

Result<Described> describe(Launch& form) {
  if (!form.traffic_file.empty()) TRY(perform(ControlTraffic{form.traffic_file}));
  const std::string script =
      TRY(or_exit(kUnreadableFile, context(read_given_file(form.script, kMaxScriptBytes), form.script)));
  drop_failed_disks(form.application);
  put_needed_disks_first(form, script);
  Described container{{.id = form.container, .command = {script_copy(form)}}, plan_layout(form)};
  const std::string description = form.pid_file + ".bobbin";
  TRY(or_exit(kUnreadableFile, context(read_description(description, container.spec), description)));
  container.layout.launch.cgroups =
      TRY(or_exit(kCgroupFailed, context(first_spellings(form.cgroups), "find the cgroup")));
  share_disks(form.application, container.layout.launch.shared_directories);
  container.layout.launch.links = links_in(script);
  remove_old_links(form, script);
  return container;
}

Isolation lightest_isolation() {
  return std::min(client::read_config().and_then(least_isolation).value_or(Isolation::kHadoop),
                  Isolation::kStandard);
}

Result<int> prepare_directories(const Launch& form, Described& container, const Fd& null) {
  Described preparation{{.id = text(form.container, ".prepare-", random_hex(6)),
                         .command = {"/bin/true"},
                         .isolation = lightest_isolation(),
                         .auto_remove = true},
                        container.layout};
  preparation.layout.launch.pid_file.clear();
  for (const auto& root : form.application.local_dirs)
    preparation.layout.launch.directories.push_back(
        {user_cache(form.application, root) + "/filecache", 02750, kSuccess});
  container.layout = {{form.work_dir, container.layout.launch.log_dir, form.pid_file}};
  return run(std::move(preparation), form.application, null);
}

// The token makes the call safe to repeat, so a daemon may die and come back any number of times.
Result<int> run(Described container, const Application& application, const Fd& lifeline) {
  auto [spec, layout] = std::move(container);
  std::vector<Fd> sources;
  for (const auto& path : layout.sources) sources.push_back(TRY(open_source(path)));
  const Fd input = TRY(open_path("/dev/null", O_RDONLY));
  client::CallOptions call{{input.get(), STDOUT_FILENO, STDERR_FILENO, lifeline.get()}};
  for (const Fd& source : sources) call.descriptors.push_back(source.get());
  const bool has_image = layout.launch.docker || layout.launch.runc;
  spec.user = application.run_as;
  spec.attach = true;
  spec.token = random_hex(32);
  layout.launch.affinity = own_affinity();
  spec.nodemanager = std::move(layout.launch);
  const auto ended = client::Client().call_for_container("Run", api::RunParameters{spec, true}, call);
  if (!ended && has_image &&
      (ended.error().cause == Cause::kDenied || ended.error().cause == Cause::kInvalid))
    return refuse(spec.nodemanager->runc ? kRuncRefused : kDockerRefused, ended.error().message);
  if (!ended) return refuse(code_for_refusal(ended.error(), application), ended.error().message);
  if (ended->move && ended->move->kind == api::MoveKind::kOut && ended->move->failure.empty())
    note_departure(spec.nodemanager->pid_file, *ended);
  const Ending ending = ending_of(*ended);
  if (!ending.remark.empty()) remark(ending.remark);
  if (ending.status == kCannotExecute && !ended->started_at && !has_image)
    name_noexec_mount(spec.command.front());
  return ending.status;
}

// The localizer ends with this process, which is how the NodeManager cancels it.
Result<int> perform(Localize form) {
  drop_failed_disks(form.application);
  api::Spec spec{.id = text(form.container, ".localizer-", random_hex(6)), .command = form.command};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (**entry != '=' && std::strchr(*entry, '=') != nullptr) spec.environment.emplace_back(*entry);
  }
  spec.isolation = lightest_isolation();
  spec.auto_remove = true;
  const FdPair lifeline = TRY(make_pipe());
  return run({std::move(spec), plan_layout(form)}, form.application, lifeline.first);
}

// The job outlives this process, and its monitor writes PIDFILE and PIDFILE.exitcode.
Result<int> perform(Launch form) {
  Described container = TRY(describe(form));
  yield_to_nodemanager(container.spec, container.layout.launch.cgroups);
  return run(std::move(container), form.application, TRY(open_path("/dev/null", O_RDONLY)));
}

}  // namespace bobbin::frontend
