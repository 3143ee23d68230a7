#include "tests/unit/archives.h"

#include <archive.h>

#include <clocale>

namespace bobbin::test {
namespace {

void write_member(archive* writer, const Member& member) {
  archive_entry* entry = archive_entry_new();
  archive_entry_set_pathname(entry, member.path.c_str());
  archive_entry_set_mode(entry, (member.type == 0 ? AE_IFREG : member.type) | 06600);
  archive_entry_set_mtime(entry, 1'600'000'000, 0);
  archive_entry_set_size(entry, member.type == AE_IFREG ? static_cast<int64_t>(member.content.size()) : 0);
  if (member.type == AE_IFLNK) archive_entry_set_symlink(entry, member.content.c_str());
  if (member.type == 0) archive_entry_set_hardlink(entry, member.content.c_str());
  EXPECT_GE(archive_write_header(writer, entry), ARCHIVE_WARN);
  if (member.type == AE_IFREG) archive_write_data(writer, member.content.data(), member.content.size());
  archive_entry_free(entry);
}

}  // namespace

std::string pack(const Members& members, const char* format, const char* filter, const char* locale) {
  (void)std::setlocale(LC_CTYPE, locale);
  std::string bytes(4 << 20, '\0');
  size_t size = 0;
  archive* writer = archive_write_new();
  archive_write_set_format_by_name(writer, format);
  archive_write_set_bytes_in_last_block(writer, 1);
  if (filter != nullptr) EXPECT_EQ(archive_write_add_filter_by_name(writer, filter), ARCHIVE_OK);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &size);
  for (const Member& member : members) write_member(writer, member);
  archive_write_free(writer);
  return bytes.substr(0, size);
}

}  // namespace bobbin::test
