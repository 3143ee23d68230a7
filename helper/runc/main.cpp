// Root's module for Hadoop's runc runtime. It builds the root that runc would, and launches the job as any
// other.
#include "helper/module/main.h"

#include "helper/module/allow_list.h"
#include "helper/module/pattern.h"
#include "helper/runc/layers.h"
#include "helper/shared/launch.h"

namespace bobbin::helper {
namespace {

Result<Fd> open_layer(const Account& user, const std::string& path) {
  const Fd file = TRY(acting_as(user, [&] { return open_path(path, O_RDONLY | O_NONBLOCK | O_NOCTTY); }));
  if (!S_ISREG(TRY(file.status()).st_mode)) return fail(Cause::kInvalid, "it is not a regular file");
  return attach_loop(file);
}

Result<HostMount> open_mount(const AllowLists& lists, const Account& user, const DockerMount& mount) {
  if (!mount.source.starts_with('/') || !mount.target.starts_with('/'))
    return fail(Cause::kInvalid, "a mount needs absolute paths");
  const Fd source = TRY(acting_as(user, [&] { return open_path(mount.source, O_PATH); }));
  TRY(lists.check_mount(TRY(path_of(source)), mount.writable));
  const bool is_directory = S_ISDIR(TRY(source.status()).st_mode);
  Fd tree = TRY(clone_mount(source, mount.writable ? 0 : MOUNT_ATTR_RDONLY, AT_RECURSIVE));
  return HostMount{{mount.target, std::move(tree)}, is_directory};
}

}  // namespace

template <>
Result<> perform(const Context& helper, const op::LaunchRunc& request, Call& call) {
  if (request.launch.isolation != Isolation::kStandard)
    return fail(Cause::kInvalid, "a runc container has the isolation standard");
  if (request.layers.empty() || request.layers.size() > kMaxLayers)
    return fail(Cause::kInvalid, "an image has from 1 to ", kMaxLayers, " layers");
  const Account user = TRY(PermittedUser::check(request.launch.user)).account();
  const Config config = TRY(Config::load());
  const AllowLists lists{config, "runc", [&](const auto& pattern, const auto& path) -> Result<bool> {
                           return matches_without_privilege(TRY(cache_account(helper.service)), pattern,
                                                            path);
                         }};
  std::vector<HostMount> mounts;
  for (const DockerMount& each : request.mounts)
    mounts.push_back(TRY(context(open_mount(lists, user, each), "mount ", quote(each.source))));
  std::vector<Fd> loops;
  for (const std::string& each : request.layers)
    loops.push_back(TRY(context(open_layer(user, each), "layer ", quote(each))));
  const auto mount_root = [&](const auto& /*user*/, const auto& /*binds*/, const Fd& init) {
    return enter_layers(user, loops, mounts).and_then([&] { return init.duplicate(); });
  };
  return launch(helper, request.launch, call, {.mount_root = mount_root});
}

}  // namespace bobbin::helper

namespace bobbin::helper::audit {

inline void add(Subject& subject, const op::LaunchRunc& request) {
  subject.detail = "layers " + join(request.layers, " ");
}

}  // namespace bobbin::helper::audit

int main(int count, char** arguments) {
  return bobbin::helper::run_module<bobbin::Module::kRunc>({arguments, arguments + count});
}
