// A container's directories as a stream of packets, in passes: each brings the copy up to date with the last.
// A packet's first byte says what it is. Checkpoint files hold this format.
#pragma once

#include <string>

#include "common/fields.h"

namespace bobbin::parcel {

constexpr char kEntry = 'E';  // an Entry
constexpr char kBlock = 'B';  // eight bytes of offset, and bytes for the last file that was entered
constexpr std::string_view kEndOfPass = "P";
constexpr std::string_view kEnd = "Z";  // of the last pass

constexpr size_t kBlockBytes = 64 << 10;
constexpr size_t kMaxEntries = 5'000'000;

enum class Kind : uint8_t { kDirectory, kFile, kSymlink, kFifo, kHardLink, kGone };
constexpr auto names_of(Kind /*tag*/) {
  return std::array{"directory", "file", "symlink", "fifo", "hard_link", "gone"};
}

struct Entry {
  static constexpr uint32_t kVersion = 1;
  uint8_t root = 0;
  std::string path;
  Kind kind = Kind::kFile;
  bool fresh = true;  // whatever has the path goes first
  uint32_t mode = 0;
  uint64_t size = 0;
  int64_t modified_ns = 0;
  std::string target;  // of a link
  BOBBIN_FIELDS(root, path, kind, fresh, mode, size, modified_ns, target)
};

}  // namespace bobbin::parcel
