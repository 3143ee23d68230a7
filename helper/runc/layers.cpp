#include "helper/runc/layers.h"

#include <linux/loop.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/labels.h"
#include "common/paths.h"
#include "helper/module/movable_root.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {
namespace {

constexpr int kLoopTries = 100;

// An image's own labels count for nothing.
Result<std::string> label_option() {
  return TRY(labels::context_for(labels::kContainer)).empty() ? ""
                                                              : "context=system_u:object_r:bobbin_root_t:s0";
}

// In the scratch directory, which is the current one. Overlayfs lists the highest layer first.
Result<Fd> mount_overlay(const Fd& scratch, const std::vector<Fd>& loops) {
  const std::string label = TRY(label_option());
  std::vector<std::string> lower;
  for (const Fd& loop : loops) {
    const std::string name = *lower.insert(lower.begin(), text(lower.size()));
    TRY(make_beneath(scratch, name, 0755));
    TRY(check(mount(TRY(path_of(loop)).c_str(), name.c_str(), "squashfs", MS_RDONLY | MS_NOSUID | MS_NODEV,
                    label.c_str()),
              "mount layer ", name, " as squashfs"));
  }
  for (const char* name : {"upper", "work", "root"}) TRY(make_beneath(scratch, name, 0755));
  const std::string options =
      text("upperdir=upper,workdir=work,lowerdir=", join(lower, ":"), label.empty() ? "" : ",", label);
  TRY(check(mount("overlay", "root", "overlay", MS_NOSUID | MS_NODEV, options.c_str()), "mount the overlay"));
  return open_path("root", kDirectory);
}

// Unlike a bind, it keeps its devices.
Result<Fd> clone_whole(const char* path) {
  return own(syscall(SYS_open_tree, AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE),
             "clone ", path);
}

// A failure shows when the point is opened.
void make_point(const std::string& path, bool is_directory) {
  for (size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1))
    mkdir(path.substr(0, end).c_str(), 0755);
  is_directory ? mkdir(path.c_str(), 0755) : mknod(path.c_str(), S_IFREG | 0644, 0);
}

// A target beneath an earlier mount, such as /tmp, is the user's to make.
Result<> attach_as_user(const Account& user, const HostMount& each) {
  const Fd point = TRY(acting_as(user, [&] {
    make_point(each.tree.target, each.is_directory);
    return open_path(each.tree.target, O_PATH);
  }));
  return attach(each.tree.mount, point);
}

}  // namespace

// Another process may take a free device first.
Result<Fd> attach_loop(const Fd& file) {
  const Fd control = TRY(open_path("/dev/loop-control", O_RDWR));
  const loop_config wanted{.fd = static_cast<uint32_t>(file.get()),
                           .info = {.lo_flags = LO_FLAGS_READ_ONLY | LO_FLAGS_AUTOCLEAR}};
  for (int tries = 1;; ++tries) {
    const int number = ioctl(control.get(), LOOP_CTL_GET_FREE);
    TRY(check(number, "find a free loop device"));
    Fd loop = TRY(open_path(text("/dev/loop", number), O_RDONLY));
    if (ioctl(loop.get(), LOOP_CONFIGURE, &wanted) == 0) return loop;
    if (errno != EBUSY || tries == kLoopTries) return fail_with_errno(errno, "set up /dev/loop", number);
  }
}

// Once the overlay is the root, the image's links lead nowhere else. Root makes every mount point then, while
// it is the only mount.
Result<> enter_layers(const Account& user, const std::vector<Fd>& loops,
                      const std::vector<HostMount>& mounts) {
  TRY(set_propagation(MS_PRIVATE));
  const Fd system = TRY(clone_mount(TRY(open_path("/sys", kDirectory)), MOUNT_ATTR_RDONLY, AT_RECURSIVE));
  TRY(mount_on(TRY(open_path(paths::helper_directory(), kDirectory)), "tmpfs", "nosuid,mode=755,size=16m"));
  const Fd scratch = TRY(open_path(paths::helper_directory(), kDirectory));
  TRY(add_devices(scratch).and_then([&] { return mount_in_devices(scratch); }));
  TRY(check(fchdir(scratch.get()), "enter the scratch directory"));
  const Fd devices = TRY(clone_whole("dev"));
  TRY(enter_root(TRY(mount_overlay(scratch, loops))));
  for (const char* path : {"/dev", "/proc", "/sys"}) make_point(path, true);
  for (const HostMount& each : mounts) make_point(each.tree.target, each.is_directory);
  TRY(check(mount(nullptr, "/", nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV, nullptr),
            "make the root read-only"));
  TRY(attach(devices, TRY(open_path("/dev", O_PATH | O_DIRECTORY))));
  TRY(attach(system, TRY(open_path("/sys", O_PATH | O_DIRECTORY))));
  TRY(mount_on(TRY(open_path("/proc", kDirectory)), "proc", "nosuid,nodev,noexec"));
  for (const HostMount& each : mounts)
    TRY(context(attach_as_user(user, each), "mount at ", printable(each.tree.target)));
  return {};
}

}  // namespace bobbin::helper
