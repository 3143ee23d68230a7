#include "checkpoint/module/given_files.h"

#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <bit>
#include <map>
#include <set>

#include "common/copy.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {
namespace {

constexpr size_t kMaxImageBytes = 256 << 20;

// How a restore treats a mount.
enum class Ground : uint8_t { kRebuilt, kSharedMemory, kUsers, kOthers, kSystem };

std::string hex(uint64_t number) {
  std::array<char, 16> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number, 16).ptr};
}

Result<Fd> reopen(const Fd& file, int flags) {
  return own(open(text("/proc/self/fd/", file.get()).c_str(), flags | O_CLOEXEC), "open a file of the job's");
}

class Planner {
 public:
  Planner(const Job& job, const Account& user, bool carry_system)
      : job_(job), user_(user), carry_system_(carry_system) {}

  Result<FilePlan> run(const Fd& round) {
    for (const MountEntry& mount : job_.mounts) TRY(survey(mount));
    TRY(visit_held_files(job_, [&](const Held& held) { return place(held, round); }));
    TRY(visit_sockets(job_, [&](const Held& held) { return check_name(held); }));
    for (auto& [key, file] : given_) plan_.given.push_back(std::move(file));
    return plan_;
  }

 private:
  Result<> survey(const MountEntry& mount) {
    const auto top = job_.find(mount.path);
    if (!top || mount.path == "/" || mount.is_within("/proc") || mount.is_within("/sys") ||
        mount.path == "/dev/pts")
      return {};
    struct statvfs flags {};
    TRY(check(fstatvfs(top->get(), &flags), "statvfs"));
    devices_.insert(TRY(top->status()).st_dev);
    grounds_[mount.id] = mount.path == "/dev/shm"          ? Ground::kSharedMemory
                         : (flags.f_flag & ST_RDONLY) != 0 ? Ground::kSystem
                         : TRY(is_users(*top, user_))      ? Ground::kUsers
                                                           : Ground::kOthers;
    return {};
  }

  // Of files on no mount of the job's, those on no device of its either are the kernel's, such as memfds.
  Ground ground_of(const Fd& file, const struct stat& status) {
    if (job_.mount_of(file) != nullptr) return grounds_[mount_id_of(file)];
    return devices_.contains(status.st_dev) ? Ground::kOthers : Ground::kRebuilt;
  }

  Result<> check_name(const Held& held) {
    sockaddr_un name{};
    socklen_t size = sizeof name - 1;
    getsockname(held.file.get(), reinterpret_cast<sockaddr*>(&name), &size);
    if (name.sun_family != AF_UNIX || name.sun_path[0] == '\0') return {};
    const std::string path = name.sun_path;
    const auto file = path.starts_with('/')
                          ? job_.find(split_path(path).parent)
                          : own(open(text("/proc/", held.process, "/cwd").c_str(), O_PATH | O_CLOEXEC),
                                "open its directory");
    if (!file || ground_of(*file, TRY(file->status())) != Ground::kOthers) return {};
    return fail("it has a Unix socket at ", quote(path),
                ", on a mount whose top directory is not its user's");
  }

  Result<> place(const Held& held, const Fd& round) {
    const struct stat status = TRY(held.file.status());
    const Ground ground = ground_of(held.file, status);
    const bool written = (held.access & W_OK) != 0;
    // NFS gives a deleted file such a name until it is closed.
    const bool only_for_nfs = split_path(held.path).name.starts_with(".nfs");
    const bool named = has_its_name(job_, held) && !only_for_nfs;
    const bool is_crius = ground == Ground::kUsers || ground == Ground::kSharedMemory;
    if (ground == Ground::kRebuilt || (is_crius && (named || status.st_nlink == 0))) return {};
    if (!named && split_path(held.path).parent == "/dev/shm") return plan_.needs_links = true, Result<>();
    if (!S_ISREG(status.st_mode))
      return named ? Result<>()
                   : fail("it holds ", quote(held.path), ", which is gone and is no ordinary file");
    if (!named && written && status.st_nlink > 0 && !only_for_nfs)
      return fail("it writes to ", quote(held.path), ", which lives on under another name");
    const bool carried = !named || (carry_system_ && ground == Ground::kSystem);
    if (!carried && !written && job_.mount_of(held.file) != nullptr) return {};
    const std::string key = text("file[", hex(mount_id_of(held.file)), ":", hex(status.st_ino), "]");
    const auto [entry, is_new] =
        given_.emplace(key, GivenFile{key, named ? held.path : "", false, carried, status.st_mode & 07777,
                                      status.st_size, status.st_mtime});
    entry->second.is_written |= written;
    return is_new && carried ? context(carry(held.file, key, round), "carry ", quote(held.path)) : Result<>();
  }

  Result<> carry(const Fd& file, const std::string& key, const Fd& round) const {
    const Fd source = TRY(acting_as(user_, [&] { return reopen(file, O_RDONLY); }));
    return copy_contents(source.get(),
                         TRY(open_beneath(round, key, O_WRONLY | O_CREAT | O_EXCL, 0600)).get());
  }

  const Job& job_;
  const Account& user_;
  bool carry_system_;
  std::map<int, Ground> grounds_;
  std::set<dev_t> devices_;
  std::map<std::string, GivenFile> given_;
  FilePlan plan_;
};

// Runs as the user. A later tree lies over an earlier one.
Result<Fd> open_by_name(const GivenFile& wanted, const std::vector<Tree>& trees) {
  const auto tree = std::find_if(trees.rbegin(), trees.rend(), [&](const Tree& each) {
    return wanted.path.starts_with(each.target + "/");
  });
  if (tree == trees.rend()) return fail("the container does not have its directory here");
  Fd file = TRY(open_beneath(tree->mount, wanted.path.substr(tree->target.size() + 1), O_PATH));
  const struct stat status = TRY(file.status());
  if (!S_ISREG(status.st_mode)) return fail("it is no ordinary file");
  if (wanted.is_carried && (status.st_size != wanted.size || status.st_mtime != wanted.modified))
    return fail("it has changed");
  if (wanted.is_written && status.st_uid != geteuid())
    TRY(check(syscall(SYS_faccessat2, file.get(), "", W_OK, AT_EMPTY_PATH | AT_EACCESS), "write to it"));
  return file;
}

// The copy has no name, is the user's, and is on disk with the job's own files; or in memory, if nothing may
// be executed there.
Result<Fd> unpack(const GivenFile& wanted, const Fd& round, const Account& user,
                  const std::vector<Tree>& trees) {
  const auto work = std::ranges::find_if(trees, [&](const Tree& each) {
    return !each.is_system && is_users(each.mount, user).value_or(false) &&
           each.target.starts_with("/bobbin/");
  });
  if (work == trees.end()) return fail("the container has no work directory");
  const Fd source = TRY(open_beneath(round, wanted.key, O_RDONLY));
  struct statvfs disk {};
  TRY(check(fstatvfs(work->mount.get(), &disk), "statvfs"));
  return acting_as(user, [&]() -> Result<Fd> {
    const Fd copy =
        TRY((disk.f_flag & ST_NOEXEC) != 0
                ? make_memory_file()
                : own(openat(work->mount.get(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600), "make a copy"));
    TRY(copy_contents(source.get(), copy.get()));
    TRY(check(fchmod(copy.get(), wanted.mode | S_IRWXU), "chmod"));
    return reopen(copy, O_PATH);
  });
}

// Returns where the protocol buffer's number that starts at `at` ends.
size_t skip_number(std::string_view bytes, size_t at) {
  while (at < bytes.size() && (bytes[at] & 0x80) != 0) ++at;
  return at + 1;
}

// A regular file's entry begins with five numbers, each behind a tag: its type, its id, the length of the
// rest, its id again, and its flags (CRIU's images/fdinfo.proto and regfile.proto). A number has 7 bits to a
// byte.
std::optional<size_t> place_of_flag(std::string_view entry, int bit) {
  if (!entry.starts_with("\x08\x01") || entry.find("file[") == std::string_view::npos) return std::nullopt;
  size_t at = 0;
  for (int number = 0; number < 4; ++number) at = skip_number(entry, at + 1);
  const size_t place = at + 1 + bit / 7;
  return place < std::min(skip_number(entry, at + 1), entry.size()) ? std::optional(place) : std::nullopt;
}

}  // namespace

// The image has 8 bytes of magic, and then each entry behind its length.
Result<> let_given_files_be_followed(const Fd& round) {
  constexpr int kBit = std::countr_zero<unsigned>(O_NOFOLLOW);
  const auto file = open_beneath(round, "files.img", O_RDWR);
  if (failed_with(file, ENOENT)) return {};
  std::string image = TRY(file.and_then([](const Fd& opened) { return read_all(opened, kMaxImageBytes); }));
  uint32_t size = 0;
  for (size_t at = 8; at + sizeof size <= image.size(); at += size) {
    image.copy(reinterpret_cast<char*>(&size), sizeof size, at);
    at += sizeof size;
    if (const auto place = place_of_flag(std::string_view(image).substr(at, size), kBit))
      image[at + *place] = static_cast<char>(image[at + *place] & ~(1 << kBit % 7));
  }
  TRY(check(lseek(file->get(), 0, SEEK_SET), "seek"));
  return write_all(file->get(), image);
}

Result<FilePlan> plan_files(const Job& job, const Account& user, bool carry_system, const Fd& round) {
  return Planner(job, user, carry_system).run(round);
}

Result<bool> is_users(const Fd& mount, const Account& user) { return TRY(mount.status()).st_uid == user.uid; }

Result<std::vector<Fd>> open_given(const std::vector<GivenFile>& files, const Fd& round, const Account& user,
                                   const std::vector<Tree>& trees, const std::vector<Tree>& copies) {
  std::vector<Fd> opened;
  for (const GivenFile& each : files) {
    auto file = acting_as(user, [&] { return open_by_name(each, each.is_written ? copies : trees); });
    if (!file && each.is_carried) file = unpack(each, round, user, trees);
    opened.push_back(TRY(
        context(std::move(file), "the job holds ", each.path.empty() ? "a deleted file" : quote(each.path))));
  }
  return opened;
}

}  // namespace bobbin::helper
