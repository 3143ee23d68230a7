#include "helper/shared/audit_files.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "common/directory.h"
#include "common/paths.h"
#include "common/trusted_path.h"

namespace bobbin::helper {
namespace {

constexpr const char* kLog = "audit.log";
constexpr std::string_view kOlderLog = "audit.log.";
constexpr const char* kLost = "lost";  // empty, so that a full disk has room for it
constexpr std::string_view kKeptLines = "kept.";
// The log has one share, the older logs have five, and what is kept of still older ones has two.
constexpr uint64_t kShares = 8;
constexpr uint64_t kKeptShares = 2;
constexpr size_t kMaxLogBytes = 512 << 20;

// Ordinary users can cause any number of these, by reading logs and asking for resources.
bool is_routine(const std::string& line) {
  const auto operations = {"CheckUser", "StartWorker", "StartLocalizer", "SetLinks", "MakeDirectories"};
  return (line.ends_with(" result=asked") || line.ends_with(" result=ok")) &&
         std::ranges::any_of(operations, [&](const char* each) {
           return line.find(text(" op=", each, " ")) != std::string::npos;
         });
}

// Newest first, those that do not fit.
Result<std::vector<std::string>> surplus_of(const Fd& directory, std::string_view prefix, uint64_t room) {
  auto entries = TRY(read_directory(TRY(open_beneath(directory, ".", kDirectory))));
  std::ranges::sort(entries, std::greater(), &DirectoryEntry::name);
  std::vector<std::string> surplus;
  uint64_t total = 0;
  for (const DirectoryEntry& entry : entries) {
    struct stat status {};
    if (entry.name.starts_with(prefix) && fstatat(directory.get(), entry.name.c_str(), &status, 0) == 0 &&
        (total += status.st_size) > room)
      surplus.push_back(entry.name);
  }
  return surplus;
}

Result<> keep_the_rest(const Fd& directory, const std::string& log) {
  std::string kept;
  for (const std::string& line : split(TRY(read_beneath(directory, log, kMaxLogBytes)), '\n'))
    kept += is_routine(line) ? "" : line + "\n";
  if (kept.empty()) return {};
  const std::string name = text(kKeptLines, log.substr(kOlderLog.size()));
  return write_all(TRY(open_beneath(directory, name, O_WRONLY | O_APPEND | O_CREAT | O_EXCL, 0600)).get(),
                   kept);
}

}  // namespace

Result<> AuditFiles::open() {
  if (const auto status = directory_.status(); status && status->st_nlink > 0) return {};
  const std::string path = text(paths::kStateDirectory, "/audit");
  const Fd state = TRY(blame(Cause::kConfiguration, open_trusted(paths::kStateDirectory, O_PATH)));
  constexpr std::array kNoRoom = {ENOSPC, EDQUOT, EROFS};
  if (mkdirat(state.get(), "audit", 0700) < 0 && contains(kNoRoom, errno)) return {};
  directory_ =
      TRY(blame(Cause::kConfiguration, context(open_trusted(path, O_PATH | O_DIRECTORY), "the audit trail")));
  return {};
}

// The mark outlasts this process. The notice starts by ending any line that was cut short.
void AuditFiles::append(const std::string& line, const std::string& time) {
  const bool lost = lost_ || faccessat(directory_.get(), kLost, F_OK, AT_EACCESS) == 0;
  const std::string notice = lost ? text("\nv=1 time=", time, " op=Audit result=lost\n") : "";
  lost_ = !write(text(notice, line, "\n"), time);
  if (lost_) mknodat(directory_.get(), kLost, S_IFREG | 0600, 0);
  if (lost && !lost_) unlinkat(directory_.get(), kLost, 0);
}

// To write past the caller's limit on file size would be fatal, and others may be appending too.
Result<> AuditFiles::write(const std::string& bytes, const std::string& time) const {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur < kLeastFileLimit) return fail("no room");
  auto open_log = [&] { return open_beneath(directory_, kLog, O_WRONLY | O_APPEND | O_CREAT, 0600); };
  Fd log = TRY(open_log());
  if (TRY(log.status()).st_size + bytes.size() >
      std::min<uint64_t>(max_bytes_ / kShares, limit.rlim_cur / 2)) {
    renameat(directory_.get(), kLog, directory_.get(), text(kOlderLog, time, ".", getpid()).c_str());
    (void)prune();
    malloc_trim(0);  // Pruning reads a whole log. Every later fork would pay for that memory.
    log = TRY(open_log());
  }
  return write_all(log.get(), bytes);
}

// By bytes and not by files, so that a rotation that comes early costs no line.
Result<> AuditFiles::prune() const {
  for (const std::string& log :
       TRY(surplus_of(directory_, kOlderLog, max_bytes_ / kShares * (kShares - kKeptShares - 1)))) {
    (void)keep_the_rest(directory_, log);
    unlinkat(directory_.get(), log.c_str(), 0);
  }
  for (const std::string& kept : TRY(surplus_of(directory_, kKeptLines, max_bytes_ / kShares * kKeptShares)))
    unlinkat(directory_.get(), kept.c_str(), 0);
  return {};
}

}  // namespace bobbin::helper
