#include "helper/docker/staging.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/paths.h"
#include "common/process.h"
#include "common/trusted_path.h"
#include "helper/module/movable_root.h"

namespace bobbin::helper {
namespace {

std::string path_of(const ContainerId& id) { return text(paths::docker_directory(), "/", id); }

// In the container's mount namespace. The image's links may lead anywhere, so the file itself is compared.
Result<> clear_read_only(const Fd& source, const std::string& target) {
  const Fd mounted = TRY(open_path(target, O_PATH));
  const struct stat wanted = TRY(source.status());
  const struct stat found = TRY(mounted.status());
  if (found.st_dev != wanted.st_dev || found.st_ino != wanted.st_ino) return fail("something else is there");
  mount_attr attributes{.attr_clr = MOUNT_ATTR_RDONLY};
  return check(syscall(SYS_mount_setattr, mounted.get(), "", AT_EMPTY_PATH, &attributes, sizeof attributes),
               "mount_setattr");
}

}  // namespace

Result<Staging> Staging::make(const ContainerId& id) {
  const Fd parent = TRY(context(open_trusted(paths::docker_directory(), kDirectory), "run `bobbin setup`"));
  TRY(mount_on(TRY(make_beneath(parent, id.str(), 0700)), "tmpfs", "nosuid,nodev,mode=700,size=16m"));
  TRY(check(chdir("/"), "change to /"));
  Fd top = TRY(open_path(path_of(id), kDirectory));
  return Staging(path_of(id), std::move(top));
}

Result<> Staging::remove(const ContainerId& id) {
  umount2(path_of(id).c_str(), MNT_DETACH | UMOUNT_NOFOLLOW);
  return rmdir(path_of(id).c_str()) == 0 || errno == ENOENT ? Result<>()
                                                            : fail_with_errno(errno, "remove ", path_of(id));
}

Result<std::string> Staging::add_init(const Fd& program, Fd& listener) const {
  const Fd directory = TRY(make_beneath(top_, "bobbin", 0755));
  TRY(copy_init(directory, program));
  listener = TRY(own(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), "socket"));
  sockaddr_un address{AF_UNIX};
  text("/proc/self/fd/", directory.get(), "/socket").copy(address.sun_path, sizeof address.sun_path - 1);
  TRY(check(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof address),
            "bind the init's socket"));
  TRY(check(listen(listener.get(), 1), "listen"));
  return path_ + "/bobbin";
}

// As a slave, the copy passes no unmount back to the host.
Result<std::string> Staging::add(const Fd& source, bool writable) {
  const std::string name = text(++count_);
  const Fd point =
      TRY(S_ISDIR(TRY(source.status()).st_mode) ? make_beneath(top_, name, 0700)
                                                : open_beneath(top_, name, O_RDONLY | O_CREAT, 0600));
  const Fd tree = TRY(own(syscall(SYS_open_tree, source.get(), "",
                                  OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE),
                          "open_tree"));
  mount_attr attributes{.attr_set = MOUNT_ATTR_NOSUID | (writable ? 0U : MOUNT_ATTR_RDONLY),
                        .propagation = MS_SLAVE};
  TRY(check(syscall(SYS_mount_setattr, tree.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes,
                    sizeof attributes),
            "mount_setattr"));
  mount_attr for_now{.attr_set = MOUNT_ATTR_RDONLY};
  TRY(check(syscall(SYS_mount_setattr, tree.get(), "", AT_EMPTY_PATH, &for_now, sizeof for_now),
            "mount_setattr"));
  TRY(attach(tree, point));
  return text(path_, "/", name);
}

Result<> make_writable(const Fd& process, const Fd& source, const std::string& target) {
  struct statvfs hosts {};
  TRY(check(fstatvfs(source.get(), &hosts), "fstatvfs"));
  if ((hosts.f_flag & ST_RDONLY) != 0) return {};
  const pid_t child = fork();
  TRY(check(child, "fork"));
  if (child == 0) _exit(setns(process.get(), CLONE_NEWNS) == 0 && clear_read_only(source, target) ? 0 : 1);
  return TRY(wait_for_child(child)) == 0
             ? Result<>()
             : fail("the mount at ", quote(target), " is hidden by another, or by a link in the image");
}

}  // namespace bobbin::helper
