// One copy of one source: a directory in the cache, which never changes once it is complete.
#pragma once

#include "executor/tasks/source.h"

namespace bobbin::daemon {

struct CacheEntry {
  std::string directory;  // absolute
  std::string file_name;
  std::string key;  // whom and what it serves; empty until it is complete, and once it is out of date
  std::string url;  // without secrets
  Visibility visibility = Visibility::kPrivate;
  std::string user;  // empty if it is public
  std::string application;
  std::string version;
  uint64_t bytes = 0;
  uint64_t source_bytes = 0;
  bool complete = false;
  int64_t fetched_ms = 0;
  int64_t used_ms = 0;
  std::string boot_id;  // until the kernel has surely written it out
  std::string checksum;
  BOBBIN_FIELDS(directory, file_name, key, url, visibility, user, application, version, bytes, source_bytes,
                complete, fetched_ms, used_ms, boot_id, checksum)

  std::string path() const { return text(directory, "/", file_name); }
};

}  // namespace bobbin::daemon
