// What the localizer does, as a job's user or as the cache account. It is started, and answers, as the worker
// does; it is a program of its own because its libraries are slow to load.
#pragma once

#include "executor/tasks/image_task.h"
#include "executor/tasks/source.h"

namespace bobbin::task {

struct Bounds {
  uint64_t max_bytes = 0;    // of a download, and of what an archive unpacks to
  uint32_t max_entries = 0;  // of an archive
  uint32_t timeout_ms = 0;   // without a byte
  uint32_t tries = 0;        // that bring nothing new
  BOBBIN_FIELDS(max_bytes, max_entries, timeout_ms, tries)
};

// Puts the source in the new `directory`, under its file name, unless the cached copy is still good. A
// failure leaves no directory.
struct Fetch {
  Source source;
  std::string user;  // whom WebHDFS is asked as
  std::string directory;
  Cached cached;
  Bounds bounds;
  BOBBIN_FIELDS(source, user, directory, cached, bounds)
};

struct LocalizerTask {
  static constexpr uint32_t kVersion = 1;
  std::variant<Fetch, Delete, ScanImages> work;
  BOBBIN_FIELDS(work)
};

Result<Fetched> perform(const Fetch& task, const Fd& daemon);

}  // namespace bobbin::task
