// One round of a checkpoint: CRIU writes it into root's directory, and it leaves from there in sealed frames.
#include <linux/magic.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "checkpoint/module/criu.h"
#include "checkpoint/module/held_files.h"
#include "checkpoint/module/images.h"
#include "common/process.h"
#include "helper/module/first_process.h"
#include "helper/module/movable_root.h"

namespace bobbin::helper {
namespace {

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

bool has_event(const Fd& descriptor, short event) {
  pollfd watched{descriptor.get(), event, 0};
  return poll(&watched, 1, 0) != 0;
}

// A directory that has been deleted from under its bind, as an evicted resource is, holds nothing to restore.
Result<> name_mounts(const Init& init, const Record& record, Words& arguments, Manifest& manifest) {
  Words targets = system_paths();
  for (const Bind& bind : record.binds) targets.push_back("/" + join(path_names(bind.target), "/"));
  for (const std::string& target : targets) {
    if (contains(target, ']')) return fail("CRIU cannot name the mount ", quote(target));
    open_how how{.flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
                 .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
    const auto mount = own(syscall(SYS_openat2, init.root.get(), target.c_str(), &how, sizeof how), "open ",
                           printable(target));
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
Result<> check_restorable(const Init& init, const Record& record) {
  const auto threads = TRY(threads_from(init.pid));
  TRY(check_deleted_files(threads));
  return check_held_files(threads, init.root, TRY(PermittedUser::check(record.user)).account());
}

// CRIU thaws the cgroup for its work, and leaves it as it found it.
Words arguments_for(const op::Dump& request, const Init& init, const cgroups::Place& cgroup) {
  Words arguments = Criu::options(request.last ? "dump" : "pre-dump");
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
  Words arguments = arguments_for(request, init, place);
  TRY(name_mounts(init, record, arguments, manifest));
  TRY(check(fchdir(round.get()), "enter the images' directory"));
  TRY(criu.finish(TRY(criu.start(arguments, {}, images.directory().get()))));
  // While the init lives, its pid has not been another's.
  if (has_event(init.handle, POLLIN)) return fail(Cause::kState, "the container ended first");
  if (request.last) TRY(check_restorable(init, record));
  if (request.last) TRY(add_init(init, round));
  auto seal = TRY(checkpoint::Seal::to_write(key, binding, call.descriptors[0], request.compress));
  return send_round(round, seal, std::move(manifest));
}

}  // namespace bobbin::helper
