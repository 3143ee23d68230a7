// The localizer's two tasks on an image archive: reading what is in it, and passing one image to the engine.
#pragma once

#include "executor/tasks/worker.h"

namespace bobbin::task {

// Of a manifest or a configuration in an image archive.
constexpr uint64_t kMaxDocumentBytes = 8 << 20;

// As the user. It answers with no image if the archive still has the `known_version`.
struct ScanImages {
  std::string archive;
  std::string known_version;
  BOBBIN_FIELDS(archive, known_version)
};

// As the cache account. Writes to standard output a new archive that holds this image's blobs, under names of
// its own, and a manifest of its own. So nothing in the user's archive, or in this task, can name the image.
struct RewriteImage {
  enum Descriptor : uint8_t { kArchive = 4 };

  ArchivedImage image;
  BOBBIN_FIELDS(image)
};

struct RewriterTask {
  static constexpr uint32_t kVersion = 1;
  std::variant<RewriteImage> work;
  BOBBIN_FIELDS(work)
};

Result<Scanned> perform(const ScanImages& task, const Fd& daemon);
Result<> perform(const RewriteImage& task, const Fd& daemon);

}  // namespace bobbin::task
