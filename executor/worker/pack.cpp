// Writes a parcel (parcel.h) to standard output. In all passes but the last, the job is changing its files
// meanwhile.
#include <unistd.h>

#include <climits>
#include <csignal>
#include <map>

#include "common/clock.h"
#include "common/directory.h"
#include "common/packets.h"
#include "common/wire.h"
#include "executor/tasks/parcel.h"
#include "executor/tasks/worker.h"

namespace bobbin::task {
namespace {

using parcel::Entry;
using parcel::kBlockBytes;
using parcel::Kind;

constexpr int64_t kCoarsestClockMs = 2000;  // of a file system's times

int64_t nanoseconds(const timespec& time) { return time.tv_sec * 1'000'000'000L + time.tv_nsec; }

// What the other end has at one path.
struct Sent {
  Kind kind = Kind::kGone;
  ino_t inode = 0;
  int64_t changed_ns = 0;  // zero if it could change without that showing
  uint32_t pass = 0;
  uint32_t made_in_pass = 0;
  std::string target;
  std::map<uint64_t, size_t> blocks;  // a hash of each that is not zeros, by offset
};

template <class T>
bool has_vanished(const Result<T>& opened) {
  return failed_with(opened, ENOENT) || failed_with(opened, ENOTDIR) || failed_with(opened, ELOOP);
}

// Writing through a mapping leaves a file's times alone. A lease is refused if anyone can still do that.
bool may_change_unseen(const Fd& file, const struct stat& status) {
  if (nanoseconds(status.st_ctim) / 1'000'000 > now_ms() - kCoarsestClockMs) return true;
  return fcntl(file.get(), F_SETLEASE, F_RDLCK) < 0 || fcntl(file.get(), F_SETLEASE, F_UNLCK) < 0;
}

class Packer {
 public:
  Packer(const Fd& output, uint8_t number, std::string path)
      : output_(output), number_(number), path_(std::move(path)) {}

  Result<> pass() {
    ++pass_;
    first_names_.clear();
    root_ = TRY(open_path(path_, kDirectory));
    for (left_ = {""}; !left_.empty();) {
      const std::string directory = std::move(left_.back());
      left_.pop_back();
      TRY(context(pack_directory(directory), "pack ", path_, "/", directory));
    }
    for (auto each = sent_.begin(); each != sent_.end();) {
      if (each->second.pass != pass_) TRY(send({number_, each->first, Kind::kGone}));
      each = each->second.pass != pass_ ? sent_.erase(each) : std::next(each);
    }
    return {};
  }

 private:
  Result<> pack_directory(const std::string& path) {
    const auto directory = open_beneath(root_, path + ".", kDirectory);
    if (has_vanished(directory)) return {};
    if (!directory) return Failure(directory.error());
    const auto entries = read_directory(*directory);
    if (has_vanished(entries)) return {};
    for (const DirectoryEntry& entry : TRY(entries)) {
      struct stat status {};
      if (fstatat(directory->get(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
        TRY(pack(*directory, entry.name, path + entry.name, status));
      } else if (errno != ENOENT) {
        return check(-1, "stat ", entry.name);
      }
    }
    return {};
  }

  // A socket's name is made again by whoever binds it.
  Result<> pack(const Fd& directory, const std::string& name, const std::string& path,
                const struct stat& status) {
    Entry entry{number_, path, Kind::kFile, true, status.st_mode & ALLPERMS};
    if (S_ISDIR(status.st_mode)) {
      entry.kind = Kind::kDirectory;
      left_.push_back(path + "/");
    } else if (S_ISLNK(status.st_mode)) {
      entry.kind = Kind::kSymlink;
      std::array<char, PATH_MAX + 1> target{};
      if (readlinkat(directory.get(), name.c_str(), target.data(), PATH_MAX) < 0) return {};
      entry.target = target.data();
    } else if (S_ISFIFO(status.st_mode)) {
      entry.kind = Kind::kFifo;
    } else if (!S_ISREG(status.st_mode)) {
      return {};
    } else if (status.st_nlink > 1 && first_names_.contains(status.st_ino)) {
      entry.kind = Kind::kHardLink;
      entry.target = first_names_.at(status.st_ino);
    }
    if (sent_.size() >= parcel::kMaxEntries)
      return fail("there are more than ", parcel::kMaxEntries, " files");
    return update(directory, name, std::move(entry), status);
  }

  Result<> update(const Fd& directory, const std::string& name, Entry entry, const struct stat& status) {
    Sent& sent = sent_[entry.path];
    const bool same = sent.kind == entry.kind && sent.target == entry.target &&
                      (entry.kind == Kind::kDirectory || sent.inode == status.st_ino) &&
                      (entry.kind != Kind::kHardLink || sent_.at(entry.target).made_in_pass != pass_);
    Result<Fd> file = Fd();
    const bool unchanged = same && sent.changed_ns == nanoseconds(status.st_ctim);
    if (!unchanged && entry.kind == Kind::kFile) file = open_beneath(directory, name, O_RDONLY | O_NONBLOCK);
    if (has_vanished(file)) return {};
    if (!file) return Failure(file.error());
    if (!same) sent = {entry.kind, status.st_ino, 0, 0, pass_, entry.target};
    sent.pass = pass_;
    if (entry.kind == Kind::kFile && status.st_nlink > 1) first_names_[status.st_ino] = entry.path;
    if (unchanged) return {};
    entry.fresh = !same;
    return *file ? send_file(*file, std::move(entry), sent) : send(entry);
  }

  Result<> send_file(const Fd& file, Entry entry, Sent& sent) {
    struct stat status = TRY(file.status());
    const bool unsure = may_change_unseen(file, status);
    sent.changed_ns = unsure ? 0 : nanoseconds(status.st_ctim);
    entry.size = S_ISREG(status.st_mode) ? status.st_size : 0;
    entry.modified_ns = nanoseconds(status.st_mtim);
    TRY(send(entry));
    sent.blocks.erase(sent.blocks.lower_bound(entry.size), sent.blocks.end());
    for (uint64_t offset = next_block(file, sent, 0); offset < entry.size;
         offset = next_block(file, sent, offset + kBlockBytes))
      TRY(context(send_block(file, offset, std::min(entry.size - offset, kBlockBytes), sent), entry.path));
    return {};
  }

  // Holes are passed over, unless the other end has something there.
  static uint64_t next_block(const Fd& file, const Sent& sent, uint64_t from) {
    const off_t data = lseek(file.get(), static_cast<off_t>(from), SEEK_DATA);
    const uint64_t next = data >= 0 ? data - data % kBlockBytes : errno == ENXIO ? UINT64_MAX : from;
    const auto known = sent.blocks.lower_bound(from);
    return known != sent.blocks.end() ? std::min(next, known->first) : next;
  }

  Result<> send_block(const Fd& file, uint64_t offset, size_t size, Sent& sent) {
    constexpr size_t kHead = 1 + sizeof offset;
    packet_.assign(kHead + size, '\0');
    packet_[0] = parcel::kBlock;
    std::memcpy(&packet_[1], &offset, sizeof offset);
    TRY(check(pread(file.get(), &packet_[kHead], size, static_cast<off_t>(offset)), "read"));
    const std::string_view bytes = std::string_view(packet_).substr(kHead);
    if (bytes.find_first_not_of('\0') == std::string_view::npos)
      return sent.blocks.erase(offset) > 0 ? send_packet(output_, packet_) : Result<>();
    const size_t hash = std::hash<std::string_view>()(bytes);
    const auto [known, is_new] = sent.blocks.emplace(offset, hash);
    return is_new || std::exchange(known->second, hash) != hash ? send_packet(output_, packet_) : Result<>();
  }

  Result<> send(const Entry& entry) { return send_packet(output_, parcel::kEntry + wire::encode(entry)); }

  const Fd& output_;
  uint8_t number_;
  std::string path_;
  Fd root_;
  uint32_t pass_ = 0;
  std::vector<std::string> left_;
  std::map<std::string, Sent> sent_;
  std::map<ino_t, std::string> first_names_;
  std::string packet_;
};

}  // namespace

Result<> perform(const Pack& task, const Fd& /*daemon*/) {
  (void)signal(SIGIO, SIG_IGN);  // the job has opened a file in the instant of a lease
  const Fd output(STDOUT_FILENO);
  std::vector<Packer> packers;
  for (const std::string& root : task.roots) packers.emplace_back(output, packers.size(), root);
  std::array<char, 1> buffer{};
  for (std::string_view end; end != parcel::kEnd;) {
    end = task.in_passes ? TRY(receive_packet(output, buffer)) : parcel::kEnd;
    if (end.empty()) return {};
    for (Packer& packer : packers) TRY(packer.pass());
    TRY(send_packet(output, end));
  }
  return {};
}

}  // namespace bobbin::task
