// One round of a checkpoint: CRIU writes it into root's directory, and it leaves from there in sealed frames.
#include <linux/magic.h>
#include <poll.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "cgroups/vfork.h"
#include "checkpoint/module/criu.h"
#include "checkpoint/module/held_files.h"
#include "checkpoint/module/images.h"
#include "checkpoint/module/sockets.h"
#include "checkpoint/module/waits.h"
#include "common/copy.h"
#include "common/process.h"
#include "helper/module/first_process.h"
#include "helper/module/movable_root.h"

namespace bobbin::helper {
namespace {

constexpr auto kRebuiltByCriu = std::to_array<std::string_view>({"/", "/proc", "/dev/shm", "/dev/pts"});
constexpr int kFreezePatienceMs = 10'000;

struct Init : FirstProcess {
  Fd root;
};

Result<Init> find_init(const cgroups::Cgroup& cgroup, uid_t uid) {
  Init init{TRY(find_first_process(cgroup, uid))};
  init.root = TRY(own(open(text("/proc/", init.pid, "/root").c_str(), kDirectory | O_CLOEXEC),
                      "open the container's root"));
  struct statfs root {};
  if (fstatfs(init.root.get(), &root) < 0 || root.f_type != TMPFS_MAGIC ||
      TRY(init.root.status()).st_uid != 0)
    return fail(Cause::kState, "the container has no init on a movable root");
  return init;
}

bool has_event(const Fd& descriptor, short event, int patience_ms = 0) {
  pollfd watched{descriptor.get(), event, 0};
  return poll(&watched, 1, patience_ms) != 0;
}

// A directory that has been deleted from under its bind, as an evicted resource is, holds nothing to restore.
Result<> name_mounts(const Job& job, Words& arguments, Manifest& manifest) {
  for (const MountEntry& entry : job.mounts) {
    const std::string& target = entry.path;
    if (contains(kRebuiltByCriu, target) || contains(manifest.targets, target)) continue;
    if (contains(target, ']')) return fail("CRIU cannot name the mount ", quote(target));
    const auto mount = job.find(target);
    if (!mount) continue;
    if (TRY(mount->status()).st_nlink == 0) {
      arguments.push_back("--skip-mnt=" + target);
      continue;
    }
    arguments.push_back(text("--external=mnt[", target, "]:", manifest.targets.size()));
    manifest.targets.push_back(target);
  }
  return {};
}

Result<> add_init(const Init& init, const Fd& round) {
  const Fd copy = TRY(open_beneath(round, "bobbin-init", O_WRONLY | O_CREAT | O_EXCL, 0600));
  return copy_contents(TRY(open_beneath(init.root, kMovableInit, O_RDONLY)).get(), copy.get());
}

// What a restore would refuse is refused now, while the job is still there.
Result<Surroundings> survey(const op::Dump& request, const Job& job, const Record& record, const Fd& round,
                            Words& arguments) {
  const Account user = TRY(PermittedUser::check(record.user)).account();
  TRY(check_held_files(job, user));
  FilePlan files = TRY(plan_files(job, user, request.purpose == op::DumpFor::kFile, round));
  SocketPlan sockets = TRY(plan_sockets(job, request.outside, true));
  if (files.needs_links) arguments.emplace_back("--link-remap");
  for (const GivenFile& each : files.given) arguments.push_back("--external=" + each.key);
  for (const uint64_t inode : sockets.name_services)
    arguments.push_back(text("--external=unix[", inode, "]"));
  return Surroundings{std::move(files.given), std::move(sockets.name_services),
                      TRY(checkpoint::silence_for(std::move(sockets.connections))),
                      std::move(sockets.sole_listeners)};
}

Result<> freeze(const cgroups::Cgroup& cgroup) {
  TRY(cgroup.write("cgroup.freeze", "1"));
  for (int waited_ms = 0; !TRY(cgroup.events()).frozen; ++waited_ms) {
    if (waited_ms == kFreezePatienceMs)
      return fail("the job could not be frozen: a process may be stuck in the kernel");
    poll(nullptr, 0, 1);
  }
  return {};
}

Result<> freeze_outside_vfork(const cgroups::Cgroup& cgroup) {
  for (int tries = 0; tries < cgroups::kMaxVforkTries; ++tries) {
    TRY(freeze(cgroup));
    if (!cgroups::is_in_vfork(cgroup)) return {};
    TRY(cgroup.write("cgroup.freeze", "0"));
    poll(nullptr, 0, cgroups::kVforkRestMs);
  }
  return fail(Cause::kState, cgroups::kStuckInVfork);
}

// CRIU freezes the job again when it has taken the pages, and only then writes them out.
Result<> thaw_after(pid_t criu, const cgroups::Cgroup& cgroup) {
  const Fd process = TRY(open_pidfd(criu));
  for (const uint64_t awaited : {0, 1}) {
    while (cgroup.number("cgroup.freeze") != awaited && !has_event(process, POLLIN, 1)) continue;
  }
  return cgroup.write("cgroup.freeze", "0");
}

// CRIU thaws the cgroup for its work, and leaves it as it found it.
Words arguments_for(const op::Dump& request, const Init& init, const cgroups::Place& cgroup,
                    bool with_connections) {
  Words arguments = Criu::options(request.last ? "dump" : "pre-dump", with_connections);
  arguments.insert(arguments.end(), {text("--tree=", init.pid), "--freeze-cgroup=" + cgroup.absolute(),
                                     "--leave-running", "--ghost-limit=1G", "--timeout=600"});
  if (request.round.number > 0 || !request.last) arguments.emplace_back("--track-mem");
  if (request.round.number > 0) arguments.push_back(text("--prev-images-dir=../", request.round.number - 1));
  return arguments;
}

}  // namespace

template <>
Result<> perform(const Context& helper, const op::Dump& request, Call& call) {
  TRY(check_sockets(helper, call, 1));
  const auto key = TRY(checkpoint::ClusterKey::load());
  const Criu criu = TRY(Criu::open());
  const Record record = TRY(helper.records.read(request.id));
  if (record.isolation != Isolation::kMovable) return fail(Cause::kInvalid, request.id, " is not movable");
  const cgroups::Place place = TRY(helper.placement_of(request.id, record)).front();
  const cgroups::Cgroup cgroup = TRY(helper.open_cgroup(place));
  const Images images = TRY(Images::lock(request.id));
  // A caller that has given up may have been told already that no CRIU is at work.
  if (has_event(call.descriptors[0], POLLRDHUP)) return images.discard();
  if (request.last && !TRY(cgroup.events()).frozen) return fail(Cause::kState, "the container is not frozen");

  const Init init = TRY(find_init(cgroup, record.uid));
  checkpoint::Binding binding{checkpoint::Content::kImages, request.round, record.user, record.uid};
  const Fd round = TRY(images.begin_round(binding));
  Manifest manifest{"", request.last, record.user, record.uid, init.groups};
  const bool runs = !request.last && cgroup.number("cgroup.freeze") == 0;
  if (runs) TRY(freeze_outside_vfork(cgroup));
  const Job job = TRY(Job::of(init.pid, init.root));
  Words externals;
  TRY(name_mounts(job, externals, manifest));
  Surroundings surroundings;
  if (request.last) surroundings = TRY(survey(request, job, record, round, externals));
  if (!request.last && request.round.number == 0) TRY(plan_sockets(job, request.outside, false));
  TRY(checkpoint::begin_silence(request.id, surroundings.silence));
  restart_waits(job.threads, record.uid);
  Words arguments = arguments_for(request, init, place, !surroundings.silence.connections.empty());
  arguments.insert(arguments.end(), externals.begin(), externals.end());
  TRY(check(fchdir(round.get()), "enter the images' directory"));
  const pid_t dumper = TRY(criu.start(arguments, {}, {images.directory().get()}));
  if (runs) TRY(thaw_after(dumper, cgroup));
  TRY(criu.finish(dumper));
  // While the init lives, its pid has not been another's.
  if (has_event(init.handle, POLLIN)) return fail(Cause::kState, "the container ended first");
  if (request.purpose == op::DumpFor::kCheck) return {};
  if (request.purpose == op::DumpFor::kFile) surroundings.saved_at = time(nullptr);
  if (!surroundings.files.empty()) TRY(let_given_files_be_followed(round));
  if (request.last) TRY(add_init(init, round).and_then([&] { return surroundings.write(round); }));
  auto seal = TRY(
      checkpoint::Seal::to_write(key, binding, call.descriptors[0], request.purpose == op::DumpFor::kFile));
  return send_round(round, seal, std::move(manifest));
}

}  // namespace bobbin::helper
