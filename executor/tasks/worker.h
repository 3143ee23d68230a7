// What the worker does in a user's files, as that user. The daemon writes a task into a sealed memfd, and
// the worker answers with one Report on a packet socket. It gives up when that socket closes.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "executor/job/link.h"
#include "executor/job/plan.h"
#include "executor/tasks/image.h"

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

// Copies a regular file to standard output.
struct Read {
  static constexpr size_t kMaxBytes = 16 << 20;
  std::string path;
  BOBBIN_FIELDS(path)
};

// Copies a container's two log files to standard output and standard error. When following, it goes on
// until the daemon sends any packet, and then copies what is left.
struct ReadLogs {
  std::string log_dir;
  bool follow = false;
  std::string prefix;  // of the files' names
  BOBBIN_FIELDS(log_dir, follow, prefix)
};

// Of each log that is longer than `max_bytes`, keeps the latest half of that. The rest becomes a hole, so
// that no writer's or reader's offset changes.
struct TrimLogs {
  std::string log_dir;
  uint64_t max_bytes = 0;
  BOBBIN_FIELDS(log_dir, max_bytes)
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

// The copy of a source that the cache already has, if it has one.
struct Cached {
  std::string path;
  std::string version;
  int64_t made_ms = 0;  // zero if no job can change it
  BOBBIN_FIELDS(path, version, made_ms)

  bool is_intact() const;
};

// Says of each local source whether the user may read it, and whether the cached copy is still good. With no
// `path`, it only looks for the copy.
struct Look {
  static constexpr size_t kMost = 16;  // so that every outcome fits in one report
  struct At {
    std::string path;
    Cached cached;
    BOBBIN_FIELDS(path, cached)
  };
  std::vector<At> sources;
  BOBBIN_FIELDS(sources)
};

// Makes each link whose name is free.
struct AddLinks {
  static constexpr size_t kMost = 16;  // so that every outcome fits in one report
  std::vector<Link> links;
  BOBBIN_FIELDS(links)
};

// Goes on past a link that it cannot swap, and reports the first such.
struct SwapLinks {
  std::vector<Link> links;
  std::string work_dir = ".";  // op::SetLinks starts the worker there
  BOBBIN_FIELDS(links, work_dir)
};

// Writes the trees to the packet socket that is standard output: see parcel.h. In passes, each is begun by
// the packet that is to end it.
struct Pack {
  std::vector<std::string> roots;
  bool in_passes = false;
  BOBBIN_FIELDS(roots, in_passes)
};

// Readies a container's directories for a restore. What the parcel has for a root that is empty is left out.
struct Unpack {
  std::vector<PlannedPath> directories;  // made first
  std::vector<std::string> roots;

  bool reads_parcel = true;
  std::string log_dir;  // if set, `stdout` and `stderr` are made there
  BOBBIN_FIELDS(directories, roots, reads_parcel, log_dir)
};

struct Task {
  static constexpr uint32_t kVersion = 1;
  std::variant<Delete, List, ReadLogs, RemoveLinks, SyncSysfs, SignalSession, Look, AddLinks, SwapLinks, Pack,
               Unpack, TrimLogs, Read>
      work;
  BOBBIN_FIELDS(work)
};

struct Finished {
  BOBBIN_FIELDS()
};

// Not the last report: more will follow.
struct Transfer {
  uint64_t bytes = 0;
  uint64_t total_bytes = 0;  // zero if the source does not say
  BOBBIN_FIELDS(bytes, total_bytes)
};

struct Fetched {
  bool reused = false;  // the cached copy is good
  std::string version;  // empty if there is no telling when the source changes
  uint64_t bytes = 0;   // on disk
  uint64_t source_bytes = 0;
  std::string checksum;
  BOBBIN_FIELDS(reused, version, bytes, source_bytes, checksum)
};

// Whether one link was made, or one copy is good.
struct Outcome {
  bool yes = false;
  std::optional<Error> error;
  BOBBIN_FIELDS(yes, error)
};

struct Scanned {
  std::string version;
  std::vector<ArchivedImage> images;
  BOBBIN_FIELDS(version, images)
};

using Answer = std::variant<Finished, Transfer, Fetched, std::vector<Outcome>, Scanned>;

struct Report {
  static constexpr uint32_t kVersion = 1;
  std::optional<Error> error;
  Answer answer;
  BOBBIN_FIELDS(error, answer)
};

constexpr size_t kMaxTaskBytes = 8 << 20;
constexpr size_t kMaxReportBytes = 64 << 10;
constexpr size_t kMaxMessageBytes = 2 << 10;

// In the worker. `daemon` is the socket for the report.
Result<> perform(const Delete& task, const Fd& daemon);
Result<> perform(const List& task, const Fd& daemon);
Result<> perform(const Read& task, const Fd& daemon);
Result<> perform(const ReadLogs& task, const Fd& daemon);
Result<> perform(const TrimLogs& task, const Fd& daemon);
Result<> perform(const RemoveLinks& task, const Fd& daemon);
Result<> perform(const SyncSysfs& task, const Fd& daemon);
Result<> perform(const SignalSession& task, const Fd& daemon);
Result<std::vector<Outcome>> perform(const Look& task, const Fd& daemon);
Result<std::vector<Outcome>> perform(const AddLinks& task, const Fd& daemon);
Result<> perform(const SwapLinks& task, const Fd& daemon);
Result<> perform(const Pack& task, const Fd& daemon);
Result<> perform(const Unpack& task, const Fd& daemon);

}  // namespace bobbin::task
