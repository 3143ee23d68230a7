// Reads a parcel (parcel.h) from the socket that is standard output. No symlink in a root is followed.
#include <unistd.h>

#include <map>

#include "common/labels.h"
#include "common/packets.h"
#include "common/wire.h"
#include "executor/files/tree.h"
#include "executor/tasks/parcel.h"
#include "executor/tasks/worker.h"

namespace bobbin::task {
namespace {

using parcel::Entry;
using parcel::Kind;

class Unpacker {
 public:
  explicit Unpacker(const std::vector<std::string>& roots) : paths_(roots) {}

  Result<> run(const Fd& input) {
    for (const std::string& path : paths_)
      roots_.push_back(path.empty() ? Fd() : TRY(open_path(path, kDirectory)));
    std::vector<char> buffer(2 * parcel::kBlockBytes);
    while (true) {
      const std::string_view packet = TRY(receive_packet(input, buffer));
      if (packet.empty()) return fail_with_errno(EPIPE, "the files are cut short");
      if (packet[0] != parcel::kBlock) TRY(in_context(close_file()));
      if (packet == parcel::kEnd) return lock_directories();
      if (packet[0] == parcel::kEntry) TRY(in_context(enter(TRY(wire::decode<Entry>(packet.substr(1))))));
      if (packet[0] == parcel::kBlock && file_) TRY(in_context(write_block(packet.substr(1))));
    }
  }

 private:
  std::string full_path() const {
    return text(entry_.root < paths_.size() ? paths_[entry_.root] : "", "/", entry_.path);
  }
  Result<> in_context(Result<> done) const {
    if (!done) done.error().message = printable(text("unpack ", full_path(), ": ", done.error().message));
    return done;
  }

  Result<> enter(Entry entry) {
    entry_ = std::move(entry);
    if (entry_.root >= roots_.size() || !roots_[entry_.root]) return {};
    const auto names = path_names(entry_.path);
    if (names.empty() || contains(names, "..") || join(names, "/") != entry_.path)
      return fail(Cause::kInvalid, "invalid path");
    const auto parent = open_beneath(roots_[entry_.root],
                                     entry_.path.substr(0, entry_.path.size() - names.back().size()) + ".",
                                     O_PATH | O_DIRECTORY);
    locked_.erase({entry_.root, entry_.path});
    if (!parent) return entry_.kind == Kind::kGone ? Result<>() : Failure(parent.error());
    if (entry_.fresh) TRY(make_way(*parent, names.back()));
    if (entry_.fresh) TRY(make(*parent, names.back()));
    return update(*parent, names.back());
  }

  // A directory that is there already may be one of the node's own, with a group that the user could not
  // give.
  Result<> make_way(const Fd& parent, const std::string& name) const {
    if (unlinkat(parent.get(), name.c_str(), 0) == 0 || errno == ENOENT) return {};
    return entry_.kind == Kind::kDirectory ? Result<>() : delete_tree(full_path(), false);
  }

  Result<> make(const Fd& parent, const std::string& name) const {
    const int at = parent.get();
    switch (entry_.kind) {
      case Kind::kDirectory:
        return mkdirat(at, name.c_str(), entry_.mode | S_IRWXU) == 0 || errno == EEXIST ? Result<>()
                                                                                        : check(-1, "mkdir");
      case Kind::kFile:
        return check(mknodat(at, name.c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0), "create");
      case Kind::kSymlink:
        return check(symlinkat(entry_.target.c_str(), at, name.c_str()), "symlink");
      case Kind::kFifo:
        return check(mkfifoat(at, name.c_str(), entry_.mode), "mkfifo");
      case Kind::kHardLink:
        return link_to_first_name(parent, name);
      case Kind::kGone:
        break;
    }
    return {};
  }

  Result<> link_to_first_name(const Fd& parent, const std::string& name) const {
    const size_t start = entry_.target.rfind('/') + 1;
    const Fd other =
        TRY(open_beneath(roots_[entry_.root], entry_.target.substr(0, start) + ".", O_PATH | O_DIRECTORY));
    return check(linkat(other.get(), entry_.target.c_str() + start, parent.get(), name.c_str(), 0), "link");
  }

  Result<> update(const Fd& parent, const std::string& name) {
    if (entry_.kind == Kind::kFifo) return set_mode(parent, name, entry_.mode);
    if (entry_.kind == Kind::kDirectory && (entry_.mode & S_IRWXU) != S_IRWXU)
      locked_[{entry_.root, entry_.path}] = entry_.mode;
    if (entry_.kind == Kind::kDirectory) return set_mode(parent, name, entry_.mode | S_IRWXU);
    if (entry_.kind != Kind::kFile) return {};
    if (!entry_.fresh) TRY(set_mode(parent, name, S_IRUSR | S_IWUSR));
    file_ = TRY(open_beneath(parent, name, O_WRONLY | O_NONBLOCK));
    return check(ftruncate(file_.get(), static_cast<off_t>(entry_.size)), "set the size");
  }

  // A chmod by a user outside the group clears the setgid bit, so none is made that is not needed.
  static Result<> set_mode(const Fd& parent, const std::string& name, mode_t mode) {
    struct stat status {};
    TRY(check(fstatat(parent.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW), "stat"));
    if (S_ISLNK(status.st_mode) || ((status.st_mode ^ mode) & ALLPERMS & ~S_ISGID) == 0) return {};
    return check(fchmodat(parent.get(), name.c_str(), mode, 0), "chmod");
  }

  Result<> write_block(std::string_view block) const {
    off_t offset = 0;
    if (block.size() < sizeof offset) return fail(Cause::kInvalid, "a block is cut short");
    std::memcpy(&offset, block.data(), sizeof offset);
    TRY(check(lseek(file_.get(), offset, SEEK_SET), "seek"));
    return write_all(file_.get(), block.substr(sizeof offset));
  }

  Result<> close_file() {
    const Fd file = std::move(file_);
    if (!file) return {};
    constexpr int64_t kSecond = 1'000'000'000;
    const int64_t rest = (entry_.modified_ns % kSecond + kSecond) % kSecond;
    const timespec time{entry_.modified_ns / kSecond - (entry_.modified_ns % kSecond < 0 ? 1 : 0), rest};
    TRY(check(futimens(file.get(), std::array{time, time}.data()), "set the time"));
    return check(fchmod(file.get(), entry_.mode), "chmod");
  }

  // Deepest first.
  Result<> lock_directories() const {
    for (auto each = locked_.rbegin(); each != locked_.rend(); ++each) {
      const auto directory = open_beneath(roots_[each->first.first], each->first.second, kDirectory);
      if (directory)
        TRY(check(fchmod(directory->get(), each->second), "chmod ", printable(each->first.second)));
    }
    return {};
  }

  const std::vector<std::string>& paths_;
  std::vector<Fd> roots_;
  Entry entry_;
  Fd file_;
  std::map<std::pair<uint8_t, std::string>, mode_t> locked_;
};

// A log that has been rotated away would fail the restore.
Result<> make_logs(const std::string& log_dir) {
  for (const char* name : {"/stdout", "/stderr"}) {
    if (mknod((log_dir + name).c_str(), S_IFREG | 0640, 0) < 0 && errno != EEXIST)
      return check(-1, "make ", log_dir, name);
  }
  return {};
}

}  // namespace

Result<> perform(const Unpack& task, const Fd& /*daemon*/) {
  umask(0);
  for (const PlannedPath& wanted : task.directories) {
    auto made = labels::make_yarn_directory(wanted.path, wanted.mode);
    if (!made && wanted.failure_status != 0) return made;
  }

  if (task.reads_parcel) TRY(Unpacker(task.roots).run(Fd(STDOUT_FILENO)));
  return task.log_dir.empty() ? Result<>() : make_logs(task.log_dir);
}

}  // namespace bobbin::task
