// An archive's entries, one after another, through libarchive.
#pragma once

#include <memory>
#include <optional>

#include "executor/localizer/decompressor.h"

struct archive;

namespace bobbin::localizer {

struct ArchiveEntry {
  enum class Kind : uint8_t { kFile, kDirectory, kSymlink, kHardLink, kFifo, kSpecial };

  Kind kind = Kind::kFile;
  std::string path;
  std::string target;  // of either kind of link
  uint64_t size = 0;   // zero if the archive does not say
  timespec modified{};
};

struct ArchiveBlock {
  std::string_view bytes;  // good until the next call
  uint64_t offset = 0;     // a sparse file has gaps
};

class ArchiveReader {
 public:
  static Result<ArchiveReader> open(const Fd& file);

  // Both give nothing at the end. That of the entries comes only if the whole archive is sound.
  Result<std::optional<ArchiveEntry>> next_entry();
  Result<std::optional<ArchiveBlock>> next_block();

  uint64_t bytes_read() const;
  bool is_compressed() const { return decompressor_ != nullptr; }

 private:
  ArchiveReader();
  Result<> check_end();
  Failure failure() const;

  int file_ = -1;
  bool is_empty_ = false;  // the present entry
  std::unique_ptr<Decompressor> decompressor_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace bobbin::localizer
