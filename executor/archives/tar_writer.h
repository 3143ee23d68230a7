// Writes a tar archive of plain files to a descriptor.
#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <memory>

#include "common/result.h"

namespace bobbin {

// libarchive pads or cuts a file to the size in its header, so no content can pass for another header.
class TarWriter {
 public:
  TarWriter() = default;
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;
  // Closing pads an unfinished file out to its size, so the writer loses its output first.
  ~TarWriter() {
    output_ = -1;
    archive_write_close(writer_.get());
  }

  Result<> open(int output) {
    output_ = output;
    TRY(checked(archive_write_set_format_gnutar(writer_.get())));
    TRY(checked(archive_write_set_bytes_per_block(writer_.get(), 0)));
    return checked(archive_write_open(writer_.get(), &output_, nullptr, emit, nullptr));
  }

  Result<> begin(const std::string& name, uint64_t size) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0755);
    archive_entry_set_size(entry.get(), static_cast<int64_t>(size));
    return checked(archive_write_header(writer_.get(), entry.get()));
  }

  Result<> write(std::string_view bytes) {
    return checked(archive_write_data(writer_.get(), bytes.data(), bytes.size()));
  }
  Result<> close() { return checked(archive_write_close(writer_.get())); }

  Result<> add(const std::string& name, std::string_view content) {
    return begin(name, content.size()).and_then([&] { return write(content); });
  }

 private:
  static la_ssize_t emit(archive* writer, void* output, const void* bytes, size_t size) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(*static_cast<int*>(output), bytes, size));
    if (written < 0) archive_set_error(writer, errno, "write");
    return written;
  }

  Result<> checked(long status) const {
    return status >= 0 ? Result<>() : fail_with_errno(archive_errno(writer_.get()), "write the archive");
  }

  int output_ = -1;
  std::unique_ptr<archive, decltype(&archive_write_free)> writer_{archive_write_new(), archive_write_free};
};

}  // namespace bobbin
