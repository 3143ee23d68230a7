#include "executor/files/tree.h"

#include <unistd.h>

#include <algorithm>

namespace bobbin {
namespace {

// chmod follows links and fchmod refuses an O_PATH descriptor, so the directory is named through /proc.
Result<Fd> unlock(const Fd& place) {
  const struct stat status = TRY(place.status());
  if ((status.st_mode & S_IRWXU) != S_IRWXU)
    chmod(text("/proc/self/fd/", place.get()).c_str(), (status.st_mode & ALLPERMS) | S_IRWXU);
  return open_beneath(place, ".", kDirectory);
}

class Deleter {
 public:
  // Empties the directory.
  Result<> run(Fd top) {
    TRY(enter(std::move(top), ""));
    while (levels_.size() > 1 || !levels_.back().entries.empty()) {
      if (!levels_.back().entries.empty()) {
        remove_next();
      } else if (!TRY(leave())) {
        return fail_with_errno(EAGAIN, "a directory was moved while it was being deleted");
      }
    }
    return first_failure_;
  }

 private:
  struct Level {
    std::string name;
    ino_t inode;
    std::vector<DirectoryEntry> entries;
  };

  // Inode order spares ext4 and XFS from seeking about in their inode tables.
  Result<> enter(Fd directory, std::string name) {
    auto entries = TRY(read_directory(directory));
    std::sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) { return a.inode > b.inode; });
    const ino_t inode = TRY(directory.status()).st_ino;
    levels_.push_back({std::move(name), inode, std::move(entries)});
    current_ = std::move(directory);
    return {};
  }

  // Goes up by "..", and makes sure that this leads back to where it came from.
  Result<bool> leave() {
    const std::string name = std::move(levels_.back().name);
    levels_.pop_back();
    Fd above(openat(current_.get(), "..", kDirectory | O_CLOEXEC));
    if (!above || TRY(above.status()).st_ino != levels_.back().inode) return false;
    current_ = std::move(above);
    note(check(unlinkat(current_.get(), name.c_str(), AT_REMOVEDIR), "remove directory ", name));
    return true;
  }

  void remove_next() {
    const DirectoryEntry entry = std::move(levels_.back().entries.back());
    levels_.back().entries.pop_back();
    const char* name = entry.name.c_str();
    if (unlinkat(current_.get(), name, 0) == 0) return;
    if (errno != EISDIR && !entry.may_be_directory) return note(check(-1, "remove ", entry.name));
    if (unlinkat(current_.get(), name, AT_REMOVEDIR) == 0) return;
    note(
        open_beneath(current_, entry.name, O_PATH | O_DIRECTORY).and_then(unlock).and_then([&](Fd directory) {
          return enter(std::move(directory), entry.name);
        }));
  }

  // What has vanished was taken by another delete of the same tree.
  void note(Result<> done) {
    if (first_failure_ && !failed_with(done, ENOENT)) first_failure_ = std::move(done);
  }

  Fd current_;
  std::vector<Level> levels_;
  Result<> first_failure_;
};

Result<> delete_once(const std::string& path, bool keep_top) {
  const auto [above, name] = split_path(path);
  if (name.empty() || name == "." || name == "..")
    return fail(Cause::kInvalid, "the path must end in a name");
  const Fd parent = TRY(open_path(above, O_PATH | O_DIRECTORY));
  const Fd top = TRY(own(openat(parent.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC), "open"));
  const bool is_directory = S_ISDIR(TRY(top.status()).st_mode);
  if (is_directory) TRY(Deleter().run(TRY(unlock(top))));
  if (keep_top) return {};
  return check(unlinkat(parent.get(), name.c_str(), is_directory ? AT_REMOVEDIR : 0), "remove");
}

}  // namespace

// A tree that changes underfoot, through another delete or a straggling writer, is walked again.
Result<> delete_tree(const std::string& path, bool keep_top) {
  constexpr int kAttempts = 20;
  Result<> done = delete_once(path, keep_top);
  for (int attempt = 1; attempt < kAttempts && (failed_with(done, EAGAIN) || failed_with(done, ENOTEMPTY));
       ++attempt)
    done = delete_once(path, keep_top);
  return failed_with(done, ENOENT) ? Result<>() : context(std::move(done), "delete ", path);
}

}  // namespace bobbin
