// The path from a request to a running container. It forks once more, and the two halves each give up root:
//
//   launcher (root) --clone3--> first process (root) --> the user ----------> bobbin-init
//         `---------------------------------------------> the service account --> bobbin-monitor
#include <linux/sched.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <csignal>

#include "cgroups/delegation.h"
#include "common/labels.h"
#include "common/process.h"
#include "common/start_failure.h"
#include "helper/shared/directories.h"
#include "helper/shared/launch.h"
#include "helper/shared/monitor.h"
#include "helper/shared/mounts.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {
namespace {

using op::Launch;

constexpr uint32_t kLeastPidMax = 32'768;

class Launcher {
 public:
  Launcher(const Context& helper, const Launch& request, Call& call, PermittedUser user,
           const Inheritance& inherited, const Namespaces& namespaces)
      : helper_(helper),
        request_(request),
        call_(call),
        user_(std::move(user)),
        inherited_(inherited),
        namespaces_(namespaces) {}

  Result<> run(const LaunchKind& kind) {
    mount_root_ = kind.mount_root;
    labelled_ = !TRY(labels::context_for(labels::kContainer)).empty();
    TRY(check_work_dir());
    TRY(give_directories(helper_.service, user_, request_.directories));
    const auto placement =
        TRY(cgroups::place(helper_.layout, helper_.cgroup_parent, request_.id, request_.borrowed_cgroups));
    TRY(helper_.records.create(request_.id, record_of(helper_, request_, user_, inherited_)));
    cgroups_ = TRY(blame(Cause::kCgroup,
                         prepare_cgroups(helper_, placement,
                                         {request_.limits, {request_.execution_type, inherited_.nice()}})));
    if (kind.delegate != nullptr) TRY(blame(Cause::kCgroup, delegate_cgroups(kind.delegate)));
    start_signal_ = TRY(make_packet_pair());

    const pid_t pid = TRY(start_first_process(true));
    return become_monitor(helper_, request_, call_, {pid, user_.account().uid}, cgroups_.front(),
                          start_signal_.first);
  }

 private:
  bool confined() const { return request_.isolation != Isolation::kHadoop; }
  int descriptor(size_t index) const { return call_.descriptors[index].get(); }

  // A NodeManager's directories are there by default.
  bool needs_nodes_tmp() const {
    return request_.work_dir.starts_with("/tmp/") ||
           std::ranges::any_of(request_.directories,
                               [](const GivenDirectory& each) { return each.path.starts_with("/tmp/"); });
  }

  Result<> check_work_dir() const {
    if (!labelled_ || request_.isolation == Isolation::kMovable || !request_.work_dir.starts_with("/tmp/"))
      return {};
    return fail(Cause::kDirectory, "under SELinux a job has its own /tmp, and would not see ",
                quote(request_.work_dir), ": move work.dir or yarn.nodemanager.local-dirs");
  }

  Result<> delegate_cgroups(Delegate delegate) {
    for (const cgroups::Cgroup& each : cgroups_)
      for_children_.push_back(TRY(delegate(each, helper_.service.account.uid, user_.account().uid)));
    service_leaf_ = TRY(cgroups_.front().open(cgroups::kServiceLeaf, kDirectory));
    return {};
  }

  // To be born in a cgroup saves the milliseconds that a move takes. But once cgroup.kill has been used on
  // that cgroup or on the helper's, kernels with commit b69bb476dee9 and without 8e3599202166 kill such a
  // child before it runs. So the child says that it lives and closes the pipe. If the pipe ends with nothing
  // said, the child has died, and a second one moves itself.
  Result<pid_t> start_first_process(bool born_there) {
    const Fd& cgroup = service_leaf_ ? service_leaf_ : cgroups_.front().directory();
    const uint64_t namespaces = confined() ? CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS : 0;
    clone_args arguments{.flags = (born_there ? CLONE_INTO_CGROUP : 0) | namespaces,
                         .exit_signal = SIGCHLD,
                         .cgroup = static_cast<uint64_t>(cgroup.get())};
    FdPair alive = TRY(make_pipe());
    const auto pid = static_cast<pid_t>(syscall(SYS_clone3, &arguments, sizeof arguments));
    TRY(check(pid, "start the container's first process"));
    if (pid == 0 && (born_there || write_beneath(cgroup, "cgroup.procs", "0")) &&
        write_all(std::exchange(alive.second, {}).get(), "1"))
      run_first_process();
    if (pid == 0) _exit(kStatusBobbinFailed);
    alive.second.close();
    if (!TRY(context(read_all(alive.first, 1), "hear from the first process")).empty()) return pid;
    TRY(wait_for_child(pid));
    return born_there ? start_first_process(false)
                      : fail(Cause::kCgroup, "no process can enter the container's cgroup");
  }

  [[noreturn]] void run_first_process() {
    call_.reply.close();
    // Kept above the descriptors that the init gets, so that a failed exec can still be reported.
    const Fd report(fcntl(start_signal_.second.get(), F_DUPFD_CLOEXEC, 2 * kMaxDescriptors));
    report_start_failure(report, kStatusBobbinFailed, become_init().error().message);
    _exit(kStatusBobbinFailed);
  }

  // Returns only on failure.
  Result<> become_init() {
    TRY(check(setsid(), "setsid"));
    for (size_t index = 1; index < cgroups_.size(); ++index) TRY(cgroups_[index].enter());
    TRY(set_oom_score());
    if (confined()) (void)write_beneath(kernel_settings_, "ns_last_pid", text(first_pid_));
    if (labelled_) TRY(labels::execute_as(labels::kContainer, request_.id.str()));
    TRY(namespaces_.join());
    if (confined() || labelled_) TRY(check(unshare(CLONE_NEWNS), "make a mount namespace"));
    const Fd init = TRY(arrange_mounts());
    TRY(check(chdir("/"), "change to /"));
    TRY(inherited_.apply());
    if (confined()) TRY(forbid_new_privileges());
    TRY(become(user_.account()));
    if (confined()) TRY(helper_.filter.install());
    return execute(init, {"bobbin-init"}, user_.login_environment(), init_descriptors());
  }

  Result<> set_oom_score() const {
    const int score = oom_score_for(request_.execution_type, inherited_.oom_score());
    if (score == helper_.callers_own.oom_score()) return {};
    return write_beneath(TRY(open_path("/proc/self", kDirectory)), "oom_score_adj", text(score));
  }

  // Programs name files after their pids, so jobs begin far apart. The launcher's pid is no other live job's,
  // and an odd factor keeps such numbers distinct. A movable job must fit any node's pid_max.
  // Read from inside each new PID namespace, pid_max would take longer with every container (Linux 6.14).
  uint32_t choose_first_pid() const {
    uint32_t range = kLeastPidMax;
    if (request_.isolation != Isolation::kMovable)
      range = std::bit_floor(
          parse_number<uint32_t>(trim(read_beneath(kernel_settings_, "pid_max", 64).value_or("")))
              .value_or(range));
    return std::max(static_cast<uint32_t>(getpid()) * 2'654'435'761U % range, 1U);
  }

  // Returns the init program, as the container sees it.
  Result<Fd> arrange_mounts() const {
    if (mount_root_ != nullptr) return mount_root_(user_, request_.binds, helper_.programs.init);
    // As a slave, the container still sees what the host mounts later, such as automounted homes.
    if (confined() || labelled_) TRY(set_propagation(MS_SLAVE));
    const std::vector<Tree> shared = TRY(clone_binds(user_.account(), request_.binds, AT_RECURSIVE));
    TRY(context(mount_tmp(), "give the job its own /tmp"));
    if (confined()) TRY(mount_standard(user_.account(), shared));
    return helper_.programs.init.duplicate();
  }

  Result<> mount_tmp() const {
    if (labelled_) return mount_own_tmp(request_.id, helper_.service);
    if (!confined() || needs_nodes_tmp()) return {};
    const std::string tickets = read_ticket_cache(user_.account());
    TRY(mount_users_tmp(request_.id, helper_.service, user_));
    if (!tickets.empty()) (void)write_ticket_cache(user_.account(), tickets);
    return {};
  }

  std::vector<int> init_descriptors() const {
    std::vector<int> numbers = {descriptor(Launch::kStdin), descriptor(Launch::kStdout),
                                descriptor(Launch::kStderr), descriptor(Launch::kPlan),
                                start_signal_.second.get()};
    for (size_t index = Launch::kFirstFile; index < call_.descriptors.size(); ++index)
      numbers.push_back(descriptor(index));
    for (const Fd& each : for_children_) numbers.push_back(each.get());
    return numbers;
  }

  const Context& helper_;
  const Launch& request_;
  Call& call_;
  PermittedUser user_;
  Inheritance inherited_;
  const Namespaces& namespaces_;
  MountRoot mount_root_ = nullptr;
  Fd kernel_settings_ = open_path("/proc/sys/kernel", O_PATH | O_DIRECTORY).value_or(Fd());
  uint32_t first_pid_ = confined() ? choose_first_pid() : 0;
  bool labelled_ = false;                 // by SELinux
  std::vector<cgroups::Cgroup> cgroups_;  // the v2 one first
  Fd service_leaf_;
  std::vector<Fd> for_children_;
  FdPair start_signal_;  // the monitor's end, then the init's
};

}  // namespace

Result<> launch(const Context& helper, const Launch& request, Call& call, const LaunchKind& kind) {
  if (call.descriptors.size() < Launch::kFirstFile)
    return fail(Cause::kInvalid, "a launch needs ", int{Launch::kFirstFile}, " descriptors");
  if (request.isolation == Isolation::kDocker)
    return fail(Cause::kInvalid, "a Docker container has a launch of its own");
  if (request.isolation == Isolation::kMovable && !kind.mount_root)
    return fail(Cause::kInvalid, "a movable container has a launch of its own");
  if (request.isolation == Isolation::kHadoop && !request.binds.empty())
    return fail(Cause::kInvalid, "a container at the isolation hadoop takes no binds");
  PermittedUser user = TRY(PermittedUser::check(request.user));
  Namespaces namespaces;
  const Inheritance inherited =
      TRY(inheritance_for(helper, request, request.inherit_namespaces ? &namespaces : nullptr));
  return Launcher(helper, request, call, std::move(user), inherited, namespaces).run(kind);
}

}  // namespace bobbin::helper
