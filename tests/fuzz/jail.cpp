#include "tests/fuzz/jail.h"

#include <sched.h>
#include <unistd.h>

#include "executor/files/tree.h"
#include "tests/fuzz/fuzz.h"

namespace bobbin::fuzz {
namespace {

// A new name, mode, link or byte changes one of these.
std::string state_outside() {
  std::string state;
  for (const std::string& path : {text("/"), text(Jail::kOutside), text(Jail::kOutside, "/file")}) {
    struct stat status {};
    REQUIRE(lstat(path.c_str(), &status) == 0);
    state += text(status.st_mode, " ", status.st_nlink, " ", status.st_size, " ", status.st_mtime, " ",
                  status.st_ctime, ".", status.st_ctim.tv_nsec, "\n");
  }
  return state;
}

// With the times at zero, even a change within the same tick shows.
Fd make_jail() {
  Fd root = must(make_beneath(must(open_path(scratch(), kDirectory)), "jail", 0700));
  must(make_beneath(root, Jail::kInside, 0700));
  const Fd outside = must(make_beneath(root, Jail::kOutside, 0700));
  const Fd file = must(open_beneath(outside, "file", O_WRONLY | O_CREAT, 0600));
  must(write_all(file.get(), "content"));
  for (const int each : {root.get(), outside.get(), file.get()})
    must(check(futimens(each, std::array<timespec, 2>{}.data()), "futimens"));
  return root;
}

void change_root(const Fd& directory, const Fd& current) {
  REQUIRE(fchdir(directory.get()) == 0 && chroot(".") == 0 && fchdir(current.get()) == 0);
}

const std::string& first_state() {
  static const std::string state = state_outside();
  return state;
}

}  // namespace

void Jail::prepare() {
  const uid_t uid = geteuid();
  const gid_t gid = getegid();
  if (uid == 0) return;
  must(check(unshare(CLONE_NEWUSER), "this fuzzer needs root or a user namespace: unshare"));
  const Fd self = must(open_path(text("/proc/", getpid()), kDirectory));
  must(write_beneath(self, "setgroups", "deny"));
  must(write_beneath(self, "uid_map", text(uid, " ", uid, " 1")));
  must(write_beneath(self, "gid_map", text(gid, " ", gid, " 1")));
}

// The current directory stays, for libFuzzer to save a failing input in. The unpackers use no relative path.
Jail::Jail()
    : machines_root_(must(open_path("/", kDirectory))), current_directory_(must(open_path(".", kDirectory))) {
  static const Fd root = make_jail();
  change_root(root, current_directory_);
  first_state();
}

Jail::~Jail() {
  const bool outside_is_untouched = state_outside() == first_state();
  must(delete_tree(kInside, true));
  change_root(machines_root_, current_directory_);
  REQUIRE(outside_is_untouched);
}

}  // namespace bobbin::fuzz
