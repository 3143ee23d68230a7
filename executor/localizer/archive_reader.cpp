#include "executor/localizer/archive_reader.h"

#include <archive.h>
#include <archive_entry.h>
#include <iconv.h>
#include <unistd.h>

#include <algorithm>

namespace bobbin::localizer {
namespace {

constexpr size_t kReadBytes = 128 << 10;

std::optional<std::string> converted(std::string name, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string out(name.size() * 3, '\0');
  char* from = name.data();
  char* to = out.data();
  size_t unread = name.size();
  size_t room = out.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  return unread == 0 ? std::optional(out.substr(0, out.size() - room)) : std::nullopt;
}

// A zip name that is not marked as UTF-8 is UTF-8 all the same from macOS, and code page 437 from Windows,
// where it may also have backslashes.
std::string zip_name(std::string name) {
  const bool ascii = std::all_of(name.begin(), name.end(), [](char each) { return (each & 0x80) == 0; });
  if (!ascii && !converted(name, "UTF-8")) name = converted(name, "CP437").value_or(name);
  if (!contains(name, '/')) std::replace(name.begin(), name.end(), '\\', '/');
  return name;
}

ArchiveEntry::Kind kind_of(archive_entry* entry) {
  using Kind = ArchiveEntry::Kind;
  if (archive_entry_hardlink(entry) != nullptr) return Kind::kHardLink;
  const auto type = archive_entry_filetype(entry);
  if (type == AE_IFREG) return Kind::kFile;
  if (type == AE_IFDIR) return Kind::kDirectory;
  if (type == AE_IFIFO) return Kind::kFifo;
  return type == AE_IFLNK ? Kind::kSymlink : Kind::kSpecial;
}

la_ssize_t feed(archive* reader, void* decompressor, const void** bytes) {
  const auto block = static_cast<Decompressor*>(decompressor)->read();
  if (!block) archive_set_error(reader, EIO, "%s", block.error().message.c_str());
  *bytes = block ? block->data() : nullptr;
  return block ? static_cast<la_ssize_t>(block->size()) : -1;
}

// libarchive composes the accents in UTF-8 names that it reads, but not in those that it gives out. It keeps
// the first converter that it makes for a pair of encodings, so this has it make the second kind.
void keep_names_as_they_are(archive* reader) {
  archive_entry* entry = archive_entry_new2(reader);
  archive_entry_set_pathname(entry, "name");
  archive_entry_pathname_utf8(entry);
  archive_entry_free(entry);
}

std::string or_empty(const char* value) { return value != nullptr ? value : ""; }

}  // namespace

ArchiveReader::ArchiveReader() : archive_(archive_read_new(), archive_read_free) {}

Result<ArchiveReader> ArchiveReader::open(const Fd& file) {
  ArchiveReader reader;
  reader.file_ = file.get();
  TRY(check(lseek(file.get(), 0, SEEK_SET), "lseek"));
  reader.decompressor_ = TRY(Decompressor::open(file));
  archive* const opened = reader.archive_.get();
  archive_read_support_format_tar(opened);
  // A zip whose directory is not found, as behind a long comment, is read from its start.
  if (!reader.is_compressed()) archive_read_support_format_zip(opened);
  keep_names_as_they_are(opened);
  const int status = reader.is_compressed()
                         ? archive_read_open(opened, reader.decompressor_.get(), nullptr, feed, nullptr)
                         : archive_read_open_fd(opened, file.get(), kReadBytes);
  if (status == ARCHIVE_OK) return reader;
  return fail("it is not a whole zip, jar or tar archive (plain, gzip, bzip2, xz or zstd): ",
              reader.failure().value().message);
}

// A plain tar that was cut between two entries lacks only its closing blocks.
Result<> ArchiveReader::check_end() {
  constexpr size_t kMaxPadding = 64 << 20;
  const bool closed = archive_format(archive_.get()) == ARCHIVE_FORMAT_ZIP ||
                      archive_filter_bytes(archive_.get(), 0) > archive_read_header_position(archive_.get());
  if (!is_compressed())
    return closed ? Result<>() : fail("the tar archive is cut short: it lacks its closing blocks");
  for (size_t padding = 0, count = 0; (count = TRY(decompressor_->read()).size()) > 0;) {
    if ((padding += count) > kMaxPadding) return fail("too much follows the end of the tar archive");
  }
  return {};
}

Result<std::optional<ArchiveEntry>> ArchiveReader::next_entry() {
  archive_entry* read = nullptr;
  const int status = archive_read_next_header(archive_.get(), &read);
  if (status == ARCHIVE_EOF) return check_end().map([] { return std::optional<ArchiveEntry>(); });
  if ((status != ARCHIVE_OK && status != ARCHIVE_WARN) || archive_entry_pathname(read) == nullptr)
    return failure();
  ArchiveEntry entry{kind_of(read), archive_entry_pathname(read)};
  entry.target = or_empty(entry.kind == ArchiveEntry::Kind::kHardLink ? archive_entry_hardlink(read)
                                                                      : archive_entry_symlink(read));
  entry.size = std::max<int64_t>(archive_entry_size(read), 0);
  is_empty_ = entry.size == 0 && archive_entry_size_is_set(read) != 0;
  entry.modified = {archive_entry_mtime(read), archive_entry_mtime_nsec(read)};
  if (archive_format(archive_.get()) == ARCHIVE_FORMAT_ZIP) entry.path = zip_name(std::move(entry.path));
  if (entry.kind == ArchiveEntry::Kind::kFile && entry.path.ends_with('/'))
    entry.kind = ArchiveEntry::Kind::kDirectory;
  return entry;
}

// A wrong CRC is only a warning to libarchive, and an empty file in LZMA an error.
Result<std::optional<ArchiveBlock>> ArchiveReader::next_block() {
  if (is_empty_) return std::nullopt;
  const void* bytes = nullptr;
  size_t size = 0;
  la_int64_t offset = 0;
  const int status = archive_read_data_block(archive_.get(), &bytes, &size, &offset);
  if (status == ARCHIVE_EOF) return std::nullopt;
  if (status != ARCHIVE_OK || offset < 0) return failure();
  return ArchiveBlock{{static_cast<const char*>(bytes), size}, static_cast<uint64_t>(offset)};
}

uint64_t ArchiveReader::bytes_read() const {
  return is_compressed() ? lseek(file_, 0, SEEK_CUR) : archive_filter_bytes(archive_.get(), -1);
}

Failure ArchiveReader::failure() const {
  const char* message = archive_error_string(archive_.get());
  return fail(message != nullptr ? trim(message) : "the archive is damaged");
}

}  // namespace bobbin::localizer
