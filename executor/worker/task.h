// What the worker does in a user's files, as that user. The daemon writes a task into a sealed memfd, and
// the worker answers with one Report on a packet socket. It gives up when that socket closes.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/result.h"

namespace bobbin::task {

// Deletes trees without following links. A missing path is success.
struct Delete {
  std::vector<std::string> paths;
  bool keep_top = false;  // only empty them
  BOBBIN_FIELDS(paths, keep_top)
};

// Writes a directory's names to standard output, one to a line.
struct List {
  std::string path;
  BOBBIN_FIELDS(path)
};

// Copies a container's two log files to standard output and standard error. When following, it goes on
// until the daemon sends any packet, and then copies what is left.
struct ReadLogs {
  std::string log_dir;
  bool follow = false;
  BOBBIN_FIELDS(log_dir, follow)
};

// Removes those of `links` that are symbolic links beneath the directory, and nothing else.
struct RemoveLinks {
  std::string directory;
  std::vector<std::string> links;
  BOBBIN_FIELDS(directory, links)
};

// Replaces app.json in each sysfs.tar/sysfs that is localized in one of an application's caches.
struct SyncSysfs {
  std::vector<std::string> caches;
  std::string content;
  BOBBIN_FIELDS(caches, content)
};

// Signals process group `pid`, provided that it still is a YARN container's.
struct SignalSession {
  int32_t pid = 0;
  int32_t signal = 0;
  BOBBIN_FIELDS(pid, signal)
};

struct Task {
  static constexpr uint32_t kVersion = 1;
  std::variant<Delete, List, ReadLogs, RemoveLinks, SyncSysfs, SignalSession> work;
  BOBBIN_FIELDS(work)
};

struct Report {
  static constexpr uint32_t kVersion = 1;
  std::optional<Error> error;
  BOBBIN_FIELDS(error)
};

constexpr size_t kMaxTaskBytes = 8 << 20;
constexpr size_t kMaxReportBytes = 16 << 10;

// In the worker. `daemon` is the socket for the report.
Result<> perform(const Delete& task, int daemon);
Result<> perform(const List& task, int daemon);
Result<> perform(const ReadLogs& task, int daemon);
Result<> perform(const RemoveLinks& task, int daemon);
Result<> perform(const SyncSysfs& task, int daemon);
Result<> perform(const SignalSession& task, int daemon);

}  // namespace bobbin::task
