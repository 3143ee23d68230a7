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

// How this node reaches a remote source.
struct Route {
  std::string proxy;
  std::string no_proxy;
  std::vector<std::string> hadoop_directories;  // the first that has a configuration counts
  BOBBIN_FIELDS(proxy, no_proxy, hadoop_directories)
};

// Puts the source in the new `directory`, under its file name, unless the cached copy is still good. A
// failure leaves no directory.
struct Fetch {
  Source source;
  std::string user;  // whom WebHDFS is asked as
  std::string directory;
  Cached cached;
  Bounds bounds;
  Route route;
  bool is_kept = true;  // so that a later fetch must be able to tell whether the source has changed
  BOBBIN_FIELDS(source, user, directory, cached, bounds, route, is_kept)
};

// Makes an archive of one image of the OCI layout that `fetch` names. It leaves out the lowest layers, as far
// as they are the start of one of the `held` lists.
struct FetchLayout {
  static constexpr const char* kArchive = "image.tar";
  Fetch fetch;
  std::string image;
  std::vector<std::vector<std::string>> held;
  BOBBIN_FIELDS(fetch, image, held)
};

struct LocalizerTask {
  static constexpr uint32_t kVersion = 1;
  std::variant<Fetch, Delete, ScanImages, FetchLayout> work;
  BOBBIN_FIELDS(work)
};

Result<Fetched> perform(const Fetch& task, const Fd& daemon);
Result<Scanned> perform(const FetchLayout& task, const Fd& daemon);

}  // namespace bobbin::task
