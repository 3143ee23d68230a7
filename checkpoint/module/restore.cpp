// From verified images to a running container. CRIU stops twice (checkpoint/hook.h):
//
//   mounted   The real binds take the place of their stand-ins (stand_ins.h).
//   rebuilt   The job's files are checked, and the binds become as at a launch. This process becomes
//             the monitor, which records the launch before it lets CRIU finish.
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "checkpoint/hook.h"
#include "checkpoint/module/criu.h"
#include "checkpoint/module/descriptors.h"
#include "checkpoint/module/held_files.h"
#include "checkpoint/module/images.h"
#include "checkpoint/module/sockets.h"
#include "checkpoint/module/stand_ins.h"
#include "common/packets.h"
#include "common/paths.h"
#include "common/process.h"
#include "common/socket.h"
#include "common/start_signal.h"
#include "common/trusted_path.h"
#include "helper/module/labels.h"
#include "helper/shared/directories.h"
#include "helper/shared/monitor.h"

namespace bobbin::helper {
namespace {

Result<> check_identity(const Manifest& manifest, const Account& user) {
  if (manifest.user != user.name || manifest.uid != user.uid)
    return fail(Cause::kDenied, "the checkpoint is refused: it is another user's");
  for (const uint32_t group : manifest.groups) {
    if (group != user.gid && !contains(user.groups, group))
      return fail(Cause::kDenied, "the job has the group ", group, ", which ", quote(user.name),
                  " does not have here");
  }
  return {};
}

class Restorer {
 public:
  Restorer(const Context& helper, const op::Launch& request, Call& call, const PermittedUser& user,
           const Criu& criu)
      : helper_(helper),
        request_(request),
        call_(call),
        permitted_(user),
        user_(user.account()),
        criu_(criu) {}

  // Returns only on failure.
  Result<> run() {
    const Inheritance inherited = TRY(inheritance_for(helper_, request_));
    const Images images = TRY(Images::lock(request_.id));
    const uint32_t round = TRY(images.last_round());
    manifest_ = TRY(images.manifest(round));
    TRY(check_identity(manifest_, user_));
    TRY(give_directories(helper_.service, permitted_, request_.directories));
    std::vector<Tree> trees = TRY(clone_trees(user_, request_.binds, manifest_.targets));
    const Fd directory = TRY(open_beneath(images.directory(), text(round), kDirectory));
    const Surroundings surroundings = TRY(Surroundings::read(directory));
    TRY(gather(surroundings, directory, trees));
    TRY(hold_back_packets(surroundings.silence));
    await_ports(surroundings.sole_listeners, surroundings.saved_at);
    mounts_ = StandIns(user_, std::move(trees));
    const auto placement =
        TRY(cgroups::place(helper_.layout, helper_.cgroup_parent, request_.id, request_.borrowed_cgroups));
    TRY(helper_.records.create(request_.id, record_of(helper_, request_, permitted_, inherited)));
    // CRIU's own processes must not count against the job's.
    const Limits meanwhile{request_.limits.memory_bytes, request_.limits.millicpus};
    cgroups_ = TRY(blame(Cause::kCgroup, prepare_cgroups(helper_, placement, {meanwhile})));
    auto failed =
        restore(text(paths::images_directory(), "/", request_.id, "/", round), inherited, placement);
    (void)cgroups_.front().write("cgroup.kill", "1");
    return failed;
  }

 private:
  // What CRIU is given in place of what it cannot open.
  Result<> gather(const Surroundings& surroundings, const Fd& round, const std::vector<Tree>& trees) {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    std::vector<Tree> copies;
    if (std::ranges::any_of(surroundings.files, &GivenFile::is_written))
      copies = TRY(clone_trees(user_, request_.binds, manifest_.targets));
    given_ = TRY(open_given(surroundings.files, round, user_, trees, copies));
    for (const GivenFile& each : surroundings.files) keys_.push_back(each.key);
    for (const uint64_t inode : surroundings.name_services) {
      std::array<int, 2> ends{};
      TRY(check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()),
                "socketpair"));
      close(ends[1]);
      given_.emplace_back(ends[0]);
      keys_.push_back(text("socket:[", inode, "]"));
    }
    return {};
  }

  // A peer outside is still there only if its packets have been dropped ever since the dump.
  Result<> hold_back_packets(const checkpoint::Silence& saved) {
    const std::string holder = TRY(checkpoint::holder_of(saved.name));
    const bool kept = holder == request_.id.str();
    with_connections_ = kept || (!saved.connections.empty() &&
                                 std::ranges::all_of(saved.connections, &checkpoint::Connection::is_inside));
    if (!with_connections_) return {};
    if (!kept && !holder.empty())
      return fail(Cause::kState, "the saved container ", holder,
                  " has the same connections: restore that one, or remove it first");
    return kept ? checkpoint::renew_silence(request_.id)
                : checkpoint::begin_silence(request_.id, TRY(checkpoint::silence_for(saved.connections)));
  }

  Result<> restore(const std::string& round, const Inheritance& inherited,
                   const cgroups::Placement& placement) {
    TRY(listen_in(round));
    TRY(check(prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper"));
    restorer_ = TRY(criu_.start(
        TRY(arguments()), [&] { return prepare_for_criu(round); }, numbers_of(given_)));
    given_.clear();
    TRY(await(checkpoint::kMounted));
    TRY(mounts_.replace(restorer_, init_, manifest_.targets));
    std::array<char, 16> ready{};
    TRY(receive_packet(hook_, ready));
    TRY(send_packet(hook_, kGo));

    TRY(await(checkpoint::kRebuilt));
    TRY(mounts_.lift_restrictions());
    const Job job = TRY(Job::of(init_, mounts_.root()));
    const std::vector<pid_t>& threads = job.threads;
    TRY(check_held_files(job, user_));
    for (const pid_t thread : threads) TRY(labels::check_job(thread, request_.id.str()));
    TRY(mend_descriptors(threads, user_));
    for (const pid_t thread : threads) TRY(inherited.confine(thread, request_.execution_type));
    TRY(cgroups::apply_limits(placement, request_.limits));
    TRY(cgroups::apply_cpu_priority(placement, {request_.execution_type, inherited.nice()}));
    TRY(checkpoint::end_silence(request_.id));
    return become_monitor(helper_, request_, call_, {init_, user_.uid, "", restorer_}, cgroups_.front(),
                          hook_);
  }

  Result<> listen_in(const std::string& round) {
    TRY(check(chdir(round.c_str()), "enter ", round));
    unlink(checkpoint::kHookAddress.sun_path);  // of an earlier try
    listener_ = TRY(own(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), "socket"));
    const auto* address = reinterpret_cast<const sockaddr*>(&checkpoint::kHookAddress);
    TRY(check(bind(listener_.get(), address, sizeof checkpoint::kHookAddress), "bind"));
    return check(listen(listener_.get(), 1), "listen");
  }

  Result<Words> arguments() const {
    const std::string hook = paths::internal_program("bobbin-hook");
    TRY(open_trusted(hook, O_PATH));
    Words words = Criu::options("restore", with_connections_);
    words.insert(words.end(),
                 {"--restore-detached", "--root=" + paths::helper_directory(), "--action-script=" + hook});
    for (size_t index = 0; index < manifest_.targets.size(); ++index)
      words.push_back(
          text("--external=mnt[", index, "]:", paths::helper_directory(), manifest_.targets[index]));
    for (size_t index = 0; index < given_.size(); ++index)
      words.push_back(text("--inherit-fd=fd[", given_[index].get(), "]:", keys_[index]));
    return words;
  }

  // The job's processes are CRIU's children, and so have its cgroups and its SELinux level from their first
  // instant.
  Result<> prepare_for_criu(const std::string& round) const {
    TRY(labels::execute_as(labels::kRestored, request_.id.str()));
    for (const cgroups::Cgroup& cgroup : cgroups_) TRY(cgroup.enter());
    TRY(check(unshare(CLONE_NEWNS), "make a mount namespace"));
    const Fd root = TRY(make_movable_root(TRY(open_path(round + "/bobbin-init", O_RDONLY))));
    for (const std::string& target : manifest_.targets) TRY(make_beneath(root, target, 0755));
    return check(chdir(round.c_str()), "enter ", round);
  }

  Result<> await(std::string_view step) {
    const Fd process = TRY(open_pidfd(restorer_));
    std::array<pollfd, 2> watched{{{listener_.get(), POLLIN, 0}, {process.get(), POLLIN, 0}}};
    TRY(check(poll(watched.data(), watched.size(), -1), "wait for CRIU"));
    if (watched[0].revents == 0)
      return criu_.finish(restorer_).and_then([]() -> Result<> { return fail("CRIU ran no hook"); });
    hook_ = TRY(own(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept"));
    std::array<char, 64> buffer{};
    const Words said = split(TRY(receive_packet(hook_, buffer)), ' ');
    init_ = said.size() == 2 && said[0] == step ? parse_number<pid_t>(said[1]).value_or(0) : 0;
    return init_ > 0 ? Result<>() : fail("CRIU did not come to the step ", step);
  }

  const Context& helper_;
  const op::Launch& request_;
  Call& call_;
  const PermittedUser& permitted_;
  const Account& user_;
  const Criu& criu_;
  Manifest manifest_;
  std::vector<Fd> given_;
  Words keys_;  // CRIU's names for those
  bool with_connections_ = false;
  StandIns mounts_{user_, {}};
  std::vector<cgroups::Cgroup> cgroups_;  // the v2 one first
  Fd listener_;
  Fd hook_;
  pid_t restorer_ = 0;
  pid_t init_ = 0;
};

}  // namespace

template <>
Result<> perform(const Context& helper, const op::Restore& request, Call& call) {
  if (call.descriptors.size() <= op::Launch::kLifeline)
    return fail(Cause::kInvalid, "a restore needs 2 descriptors");
  if (request.launch.isolation != Isolation::kMovable)
    return fail(Cause::kInvalid, "only a movable container is restored");
  const PermittedUser user = TRY(PermittedUser::check(request.launch.user));
  const Criu criu = TRY(Criu::open());
  return Restorer(helper, request.launch, call, user, criu).run();
}

}  // namespace bobbin::helper
