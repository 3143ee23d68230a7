// Files, /proc, accounts and waiting. Any of these fails the test when it cannot do its job.
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "tests/support/test.h"

namespace bobbin::test {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);
// Empty pieces are dropped.
Words split(const std::string& text, char separator = '\n');
bool contains(const std::string& text, const std::string& part);
Words sorted(Words words);

// Returns the result of a system call, or fails with errno.
int must(long result, const std::string& what, const char* file = __builtin_FILE(),
         int line = __builtin_LINE());

// How long to wait for something that ought to happen. Only a failing test waits this long.
int patience_ms();

class Deadline {
 public:
  Deadline();
  // Sleeps a little, for longer each time. False once patience has run out.
  bool nap();

 private:
  long end_ms_;
  unsigned nap_us_ = 500;
};

// Waits until the expression holds.
#define EVENTUALLY(...)                                    \
  for (::bobbin::test::Deadline deadline; !(__VA_ARGS__);) \
  ::bobbin::test::expect({"eventually " #__VA_ARGS__, __FILE__, __LINE__}, deadline.nap())

// Waits until the two are equal, and prints both if they never are.
#define EVENTUALLY_EQ(a, ...)                                                      \
  for (::bobbin::test::Deadline deadline; !::bobbin::test::equal(a, __VA_ARGS__);) \
    if (!deadline.nap()) EXPECT_EQ(a, __VA_ARGS__)

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();
  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

Descriptor open_path(const std::string& path, int flags);
// False if nothing comes in time.
bool wait_readable(int fd);

bool exists(const std::string& path);
struct stat stat_of(const std::string& path);
// Such as "0:0 755".
std::string owner_and_mode(const std::string& path);
// Empty if the file is missing, as files in /proc and in cgroups can be at any moment.
std::string read_file(const std::string& path);
std::string read_link(const std::string& path);
void write_file(const std::string& path, const std::string& text, mode_t mode = 0644);
void append_file(const std::string& path, const std::string& text);
void make_directory(const std::string& path, const std::string& owner = "root", mode_t mode = 0755);
// Sorted names; none if the directory is missing.
Words list_directory(const std::string& path);
Words subdirectories(const std::string& path);

// The value of a line such as "Uid:\t0" or "frozen 1", with single spaces between its words.
std::string field(const std::string& text, const std::string& key);
std::string proc(long pid, const std::string& name);
std::string proc_status(long pid, const std::string& key);
// False for a zombie.
bool is_alive(long pid);
void kill_and_wait(long pid);

uid_t uid_of(const std::string& user);
gid_t gid_of(const std::string& user);
// The Uid or Gid line of a process whose real, effective, saved and file system ids are all `id`.
std::string all_four(unsigned id);

// Gives the calling test a mount namespace that ends with it.
void use_private_mounts();

// Makes the directory, and mounts on it a FUSE file system of the user's whose server has gone.
void mount_dead_fuse(const std::string& path, const std::string& user);

// Changes a path's owner and mode while it lives.
class ChangedMode {
 public:
  ChangedMode(std::string path, const std::string& owner, mode_t mode);
  ChangedMode(const ChangedMode&) = delete;
  ChangedMode& operator=(const ChangedMode&) = delete;
  ~ChangedMode();

 private:
  std::string path_;
  struct stat before_;
};

}  // namespace bobbin::test
