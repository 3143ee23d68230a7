#include "executor/files/tree.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <future>

#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

// With its capabilities, root would never meet a locked directory.
void obey_file_modes() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  EXPECT_EQ(syscall(SYS_capset, &header, none.data()), 0);
}

void link(const std::string& target, const std::string& path) {
  EXPECT_EQ(symlink(target.c_str(), path.c_str()), 0);
}
void set_mode(const std::string& path, mode_t mode) { EXPECT_EQ(chmod(path.c_str(), mode), 0); }

void expect_deleted(const std::string& path) {
  ok(delete_tree(path, false));
  EXPECT(!exists(path));
}

TEST(delete_tree, opens_up_locked_directories) {
  obey_file_modes();
  const Scratch files;
  files.write("top/a/b/c/-odd\n\xff", "x");
  set_mode(files.path("top/a/b/c"), 0500);
  set_mode(files.path("top/a/b"), 0300);
  set_mode(files.path("top/a"), 0);
  set_mode(files.path("top"), 0);
  EXPECT_EQ(error_of(open_path(files.path("top"), kDirectory)).number, EACCES);
  expect_deleted(files.path("top"));
}

TEST(delete_tree, follows_no_link_in_the_tree_or_at_its_top) {
  const Scratch files;
  const std::string kept = files.write("outside/kept", "x");
  link(files.path("outside"), files.directory("top/a") + "/directory");
  link(kept, files.path("top/file"));
  link("loop", files.path("top/loop"));
  link(files.path("outside"), files.path("link"));
  expect_deleted(files.path("top"));
  ok(delete_tree(files.path("link/"), true));
  expect_deleted(files.path("link"));
  EXPECT_EQ(read_file(kept), "x");
}

TEST(delete_tree, goes_deeper_than_paths_and_descriptors_reach) {
  const Scratch files;
  files.directory("top/" + join(Strings(3000, "deep"), "/"));
  const rlimit few{32, 32};
  EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
  expect_deleted(files.path("top"));
}

TEST(delete_tree, can_keep_the_top) {
  const Scratch files;
  for (int index = 0; index < 1500; ++index)
    files.write(text("top/.a-name-long-enough-to-need-two-reads-", index), "");
  ok(delete_tree(files.path("top"), true));
  EXPECT_EQ(ok(read_directory(ok(open_path(files.path("top"), kDirectory)))).size(), 0);
}

TEST(delete_tree, what_is_gone_already_is_no_error) {
  const Scratch files;
  expect_deleted(files.path("never/was"));
}

TEST(delete_tree, two_deletes_at_once_both_succeed) {
  const Scratch files;
  for (int round = 0; round < 10; ++round) {
    for (int index = 0; index < 100; ++index)
      files.write(text("top/", index % 7, "/", index % 5, "/", index), "");
    auto other = std::async(std::launch::async, delete_tree, files.path("top"), false);
    expect_deleted(files.path("top"));
    ok(other.get());
  }
}

TEST(delete_tree, refuses_a_path_that_ends_in_dots) {
  const Scratch files;
  const std::string kept = files.write("top/a/kept", "x");
  for (const char* path : {"top/a/.", "top/a/..", "top/a/../"})
    EXPECT_EQ(error_of(delete_tree(files.path(path), false)).cause, Cause::kInvalid);
  EXPECT(exists(kept));
}

TEST(delete_tree, says_what_it_could_not_remove) {
  obey_file_modes();
  const Scratch files;
  files.write("locked/top/file", "x");
  set_mode(files.path("locked"), 0500);
  const Error error = error_of(delete_tree(files.path("locked/top"), false));
  EXPECT_EQ(error.number, EACCES);
  EXPECT_CONTAINS(error.message, files.path("locked/top"));
}

}  // namespace
}  // namespace bobbin::test
