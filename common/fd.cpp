#include "common/fd.h"

#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace bobbin {
namespace {

Result<Fd> open_resolving(int directory, const std::string& path, int flags, mode_t mode, uint64_t resolve) {
  open_how how{.flags = static_cast<uint64_t>(flags | O_CLOEXEC), .mode = mode, .resolve = resolve};
  const long opened = syscall(SYS_openat2, directory, path.c_str(), &how, sizeof how);
  if (opened >= 0) return Fd(static_cast<int>(opened));
  const int number = errno;
  return fail_with_errno(number, "open ", printable(path));
}

}  // namespace

Fd& Fd::operator=(Fd&& other) noexcept {
  if (this != &other) {
    close();
    number_ = other.release();
  }
  return *this;
}

void Fd::close() {
  if (number_ >= 0) ::close(release());
}

Result<Fd> Fd::duplicate() const { return own(fcntl(number_, F_DUPFD_CLOEXEC, 3), "duplicate a descriptor"); }

Result<struct stat> Fd::status() const {
  struct stat status {};
  TRY(check(fstat(number_, &status), "fstat"));
  return status;
}

Result<Fd> open_path(const std::string& path, int flags, mode_t mode) {
  return open_resolving(AT_FDCWD, path, flags, mode, RESOLVE_NO_MAGICLINKS);
}

Result<Fd> open_beneath(const Fd& directory, const std::string& path, int flags, mode_t mode) {
  return open_resolving(directory.get(), path, flags, mode,
                        RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

Result<Fd> make_beneath(const Fd& directory, std::string_view path, mode_t mode) {
  Fd current = TRY(directory.duplicate());
  for (const auto& name : path_names(path)) {
    if (mkdirat(current.get(), name.c_str(), mode) < 0 && errno != EEXIST) {
      const int number = errno;
      return fail_with_errno(number, "make directory ", printable(path));
    }
    current = TRY(open_beneath(current, name, kDirectory));
  }
  return current;
}

Result<std::string> read_all(const Fd& file, size_t limit) {
  std::string content;
  std::array<char, 8192> piece;
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), piece.data(), piece.size()));
    if (count <= 0) return check(count, "read").map([&] { return std::move(content); });
    if (content.size() + count > limit) return fail("larger than the limit of ", limit, " bytes");
    content.append(piece.data(), count);
  }
}

Result<std::string> read_path(const std::string& path, size_t limit) {
  return read_all(TRY(open_path(path, O_RDONLY)), limit);
}

Result<std::string> read_beneath(const Fd& directory, const std::string& name, size_t limit) {
  return context(read_all(TRY(open_beneath(directory, name, O_RDONLY)), limit), name);
}

Result<> write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(file, bytes.data(), bytes.size()));
    TRY(check(count, "write"));
    bytes.remove_prefix(count);
  }
  return {};
}

Result<> write_beneath(const Fd& directory, const std::string& name, std::string_view bytes) {
  const Fd file = TRY(open_beneath(directory, name, O_WRONLY | O_TRUNC));
  return check(write(file.get(), bytes.data(), bytes.size()), "write ", bytes, " to ", name);
}

Result<Fd> make_memory_file(std::string_view content) {
  Fd file = TRY(own(memfd_create("bobbin", MFD_CLOEXEC), "memfd_create"));
  TRY(write_all(file.get(), content));
  return file;
}

Result<std::string> read_from_start(const Fd& file, size_t limit) {
  TRY(check(lseek(file.get(), 0, SEEK_SET), "lseek"));
  return read_all(file, limit);
}

Result<FdPair> make_pipe() {
  std::array<int, 2> ends{};
  TRY(check(pipe2(ends.data(), O_CLOEXEC), "make a pipe"));
  return FdPair{Fd(ends[0]), Fd(ends[1])};
}

Result<FdPair> make_packet_pair() {
  std::array<int, 2> ends{};
  TRY(check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair"));
  return FdPair{Fd(ends[0]), Fd(ends[1])};
}

std::vector<std::string> path_names(std::string_view path) {
  std::vector<std::string> names;
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    if (!name.empty() && name != ".") names.emplace_back(name);
    path.remove_prefix(std::min(name.size() + 1, path.size()));
  }
  return names;
}

PathParts split_path(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return {".", std::string(path)};
  return {std::string(path.substr(0, slash == 0 ? 1 : slash)), std::string(path.substr(slash + 1))};
}

}  // namespace bobbin
