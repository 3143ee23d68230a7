// Owned descriptors, and file access through them. Every descriptor is opened close-on-exec.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/result.h"

namespace bobbin {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept;
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd() { close(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  void close();
  Result<Fd> duplicate() const;
  Result<struct stat> status() const;

 private:
  int number_ = -1;
};

// Takes what a system call returned: a new descriptor, or -1 with errno set.
template <class... Parts>
Result<Fd> own(long returned, const Parts&... action) {
  TRY(check(returned, action...));
  return Fd(static_cast<int>(returned));
}

constexpr int kDirectory = O_RDONLY | O_DIRECTORY;

// Follows ordinary symlinks, but not the links in /proc that lead into other processes.
Result<Fd> open_path(const std::string& path, int flags, mode_t mode = 0);

// Stays beneath `directory`, on its mount, and follows no symlink.
Result<Fd> open_beneath(const Fd& directory, const std::string& path, int flags, mode_t mode = 0);

// Makes whatever is missing of the relative `path`, under the rules of open_beneath, and opens it.
Result<Fd> make_beneath(const Fd& directory, std::string_view path, mode_t mode);

// Reads from the file's current offset to its end, and fails if that is more than `limit` bytes.
Result<std::string> read_all(const Fd& file, size_t limit);
Result<std::string> read_path(const std::string& path, size_t limit);
Result<std::string> read_beneath(const Fd& directory, const std::string& name, size_t limit);
Result<> write_all(int file, std::string_view bytes);
Result<> write_beneath(const Fd& directory, const std::string& name, std::string_view bytes);

// A file with no name, for what a child reads or writes. Reading it starts from its first byte.
Result<Fd> make_memory_file(std::string_view content = {});
Result<std::string> read_from_start(const Fd& file, size_t limit);

struct FdPair {
  Fd first;   // of a pipe, the end to read
  Fd second;  // of a pipe, the end to write
};
Result<FdPair> make_pipe();
Result<FdPair> make_packet_pair();

struct PathParts {
  std::string parent;
  std::string name;
};
PathParts split_path(std::string_view path);
// The names along a path, without empty ones and ".".
std::vector<std::string> path_names(std::string_view path);

}  // namespace bobbin
