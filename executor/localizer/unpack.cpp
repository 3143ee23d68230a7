#include "executor/localizer/unpack.h"

#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "executor/json/units.h"
#include "executor/localizer/archive_reader.h"

namespace bobbin::localizer {
namespace {

using Kind = ArchiveEntry::Kind;

constexpr uint64_t kDiskBlock = 4096;
constexpr mode_t kFinalMode = 0555;  // as YARN gives: an archive from Windows marks nothing as executable

// A leading slash is dropped, as by GNU tar.
Result<std::string> inside(std::string_view path) {
  const auto names = path_names(path);
  if (contains(names, "..")) return fail(quote(path), " leads outside the archive");
  return join(names, "/");
}

// macOS keeps a file's attributes beside it, in a `._NAME` that `lib/*.jar` would match.
bool is_apple_double(const std::string& name, const std::optional<ArchiveBlock>& first) {
  return name.starts_with("._") && first && first->bytes.starts_with(std::string_view("\0\5\x16\7", 4));
}

class Unpacker {
 public:
  Unpacker(ArchiveReader reader, const Fd& top, const task::Bounds& bounds, const Advance& advance)
      : reader_(std::move(reader)), top_(top), bounds_(bounds), advance_(advance) {}

  Result<uint64_t> run() {
    while (const auto entry = TRY(reader_.next_entry())) {
      TRY(count(0));
      const std::string path = TRY(inside(entry->path));
      if (!path.empty() && !(path + "/").starts_with("__MACOSX/"))
        TRY(context(add(*entry, path), quote(path)));
      TRY(advance_(reader_.bytes_read()));
    }

    for (const auto& path : directories_)
      TRY(check(fchmod(TRY(open_inside(path)).get(), kFinalMode), "chmod"));
    return bytes_;
  }

 private:
  Result<> count(uint64_t bytes) {
    if (++entries_ > bounds_.max_entries)
      return fail("it has more than the limit of ", bounds_.max_entries, " entries (localize.max.entries)");
    return take_space(bytes);
  }

  Result<> take_space(uint64_t bytes) {
    if (bytes > bounds_.max_bytes - std::min(bytes_, bounds_.max_bytes))
      return fail("it unpacks to more than the limit of ", format_size(bounds_.max_bytes),
                  " (localize.max.size)");
    bytes_ += bytes;
    return {};
  }

  Result<> add(const ArchiveEntry& entry, const std::string& path) {
    if (entry.kind == Kind::kSpecial) return fail("a device or socket is not unpacked");
    if (entry.kind == Kind::kDirectory) return enter(path, true);
    // tar writes a file that it meets twice as a link to itself.
    if (entry.kind == Kind::kHardLink && TRY(inside(entry.target)) == path) return {};
    const auto [above, name] = split_path(path);
    TRY(enter(above, false));
    if (entry.kind == Kind::kFile) return add_file(entry, name);
    unlinkat(current_.get(), name.c_str(), 0);
    if (entry.kind == Kind::kFifo) return check(mkfifoat(current_.get(), name.c_str(), kFinalMode), "mkfifo");
    if (entry.kind == Kind::kSymlink)
      return check(symlinkat(entry.target.c_str(), current_.get(), name.c_str()), "symlink");
    const auto [from_above, from] = split_path(TRY(inside(entry.target)));
    return check(linkat(TRY(open_inside(from_above)).get(), from.c_str(), current_.get(), name.c_str(), 0),
                 "link");
  }

  // Entries come directory by directory, so the last one stays open. One that the archive only implies counts
  // as an entry too.
  Result<> enter(const std::string& path, bool listed) {
    if (current_ && path == current_path_) return {};
    auto opened = open_inside(path);
    if (failed_with(opened, ENOENT)) {
      const auto [above, name] = split_path(path);
      TRY(enter(above, false));
      TRY(listed ? take_space(kDiskBlock) : count(kDiskBlock));
      opened = make_beneath(current_, name, 0755);
      directories_.push_back(path);
    }
    if (failed_with(opened, ELOOP) || failed_with(opened, ENOTDIR))
      return fail("it lies beneath a file, or a link that leads nowhere");
    current_ = TRY(std::move(opened));
    current_path_ = path;
    return {};
  }

  Result<Fd> create(const std::string& name) const {
    auto file = open_beneath(current_, name, O_WRONLY | O_CREAT | O_EXCL, kFinalMode);
    if (!failed_with(file, EEXIST) || unlinkat(current_.get(), name.c_str(), 0) < 0) return file;
    return open_beneath(current_, name, O_WRONLY | O_CREAT | O_EXCL, kFinalMode);
  }

  Result<> add_file(const ArchiveEntry& entry, const std::string& name) {
    auto block = TRY(reader_.next_block());
    if (is_apple_double(name, block)) return {};
    const Fd file = TRY(create(name));
    uint64_t end = 0;
    for (; block; block = TRY(reader_.next_block())) {
      if (block->offset < end) return fail("its blocks are out of order");
      TRY(take_space(block->offset + block->bytes.size() - end));
      if (block->offset != end)
        TRY(check(lseek(file.get(), static_cast<off_t>(block->offset), SEEK_SET), "lseek"));
      TRY(write_all(file.get(), block->bytes));
      end = block->offset + block->bytes.size();
      TRY(advance_(reader_.bytes_read()));
    }
    if (entry.size > end) {
      TRY(take_space(entry.size - end));
      TRY(check(ftruncate(file.get(), static_cast<off_t>(entry.size)), "extend"));
    }
    bytes_ += -end % kDiskBlock;
    const std::array times{entry.modified, entry.modified};
    futimens(file.get(), times.data());
    return {};
  }

  // A link may lead anywhere, but the kernel follows only those that stay inside.
  Result<Fd> open_inside(const std::string& directory) const {
    open_how how{.flags = kDirectory | O_CLOEXEC, .resolve = RESOLVE_BENEATH};
    long opened = -1;
    do {
      opened = syscall(SYS_openat2, top_.get(), directory.c_str(), &how, sizeof how);
    } while (opened < 0 && errno == EAGAIN);
    if (opened < 0 && errno == EXDEV) return fail(quote(directory), " leads outside the archive");
    return own(opened, "open ", quote(directory));
  }

  ArchiveReader reader_;
  const Fd& top_;
  const task::Bounds& bounds_;
  const Advance& advance_;
  Fd current_;
  std::string current_path_;
  std::vector<std::string> directories_ = {"."};

  uint64_t entries_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace

Result<uint64_t> unpack(const Fd& archive, const Fd& into, const task::Bounds& bounds,
                        const Advance& advance) {
  return Unpacker(TRY(ArchiveReader::open(archive)), into, bounds, advance).run();
}

}  // namespace bobbin::localizer
