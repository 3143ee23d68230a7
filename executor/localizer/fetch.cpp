// From a source to a finished cache entry.
#include <unistd.h>

#include <cstdio>

#include "common/clock.h"
#include "executor/archives/digest.h"
#include "executor/files/local_source.h"
#include "executor/files/tree.h"
#include "executor/localizer/confinement.h"
#include "executor/localizer/download.h"
#include "executor/localizer/unpack.h"

namespace bobbin::localizer {
namespace {

constexpr uint32_t kLocalTries = 3;

// File times advance in ticks, or on some file systems in seconds. A file that changed in this tick could
// change again and keep its times.
std::chrono::milliseconds time_to_settle(const struct stat& status) {
  const int64_t tick = status.st_ctim.tv_nsec == 0 ? 1010 : 12;
  const int64_t age = now_ms() - (status.st_ctim.tv_sec * 1000 + status.st_ctim.tv_nsec / 1'000'000);
  return std::chrono::milliseconds(std::clamp<int64_t>(tick - age, 0, tick));
}

class Fetcher {
 public:
  Fetcher(const task::Fetch& task, const Fd& daemon) : task_(task), pulse_(daemon) {}

  Result<task::Fetched> run() {
    made_ = make_entry(task_.directory).map([this](Fd made) { entry_ = std::move(made); });
    TRY(context(task::confine_to_entry(task_, made_ ? task_.directory : ""), "confine the localizer"));
    const Scheme scheme = task_.source.scheme;
    task::Fetched fetched =
        TRY(scheme == Scheme::kHttp      ? download_http(task_, draft_, pulse_)
            : scheme == Scheme::kWebHdfs ? download_webhdfs(task_, draft_, pulse_)
                                         : keep_trying(std::min(task_.bounds.tries, kLocalTries), draft_,
                                                       pulse_, [this] { return copy(); }));
    if (fetched.reused) return fetched;
    if (draft_.file()) TRY(finish_draft());
    fetched.bytes = bytes_;
    fetched.checksum = checksum_.str();
    fetched.source_bytes = pulse_.transfer.bytes;
    return fetched;
  }

 private:
  Result<Fd> create_draft() {
    TRY(made_);
    return open_beneath(entry_, kDraftName, O_RDWR | O_CREAT | O_EXCL, 0555);
  }

  // An archive is unpacked from where it lies, unless its digest must hold for the very bytes that are used.
  Result<task::Fetched> copy() {
    const Fd file = TRY(open_local(task_.source));
    const struct stat before = TRY(file.status());
    TRY(pulse_.sleep(time_to_settle(before)));
    Result<> copied;
    if (task_.source.archive && task_.source.sha256.empty()) {
      copied = sum_up(file).and_then([&] { return unpack_from(file); });
    } else {
      TRY(draft_.start(before.st_size));
      copied = read_blocks(file, [this](std::string_view block) { return draft_.append(block); });
    }
    if (version_of(TRY(file.status())) != version_of(before))
      return Failure(Error{"the file keeps changing while it is read", EAGAIN});
    return copied.map([&] { return task::Fetched{false, version_of(before)}; });
  }

  Result<> read_patiently(const Fd& file, const Take& take) {
    return read_blocks(
        file, [&](std::string_view block) { return take(block).and_then([&] { return pulse_.beat(); }); });
  }

  Result<> sum_up(const Fd& file) {
    checksum_ = {};
    return read_patiently(file, [this](std::string_view block) {
      checksum_.add(block);
      return Result<>();
    });
  }

  Result<> finish_draft() {
    checksum_ = draft_.checksum();
    const std::string& wanted = task_.source.sha256;
    if (!wanted.empty()) {
      const std::string found =
          TRY(sha256_of_blocks([this](const Take& take) { return read_patiently(draft_.file(), take); }));
      if (found != wanted) return fail("wrong digest: its sha256 is ", found, ", not ", wanted);
    }
    if (!task_.source.archive) {
      bytes_ = draft_.size();
      return check(renameat(entry_.get(), kDraftName, entry_.get(), name_.c_str()), "rename");
    }
    TRY(check(unlinkat(entry_.get(), kDraftName, 0), "unlink"));
    return unpack_from(draft_.file());
  }

  Result<> unpack_from(const Fd& archive) {
    TRY(made_);
    TRY(delete_tree(text(task_.directory, "/", name_), false));  // of an earlier try
    const Fd top = TRY(make_beneath(entry_, name_, 0755));
    pulse_.transfer.total_bytes = TRY(archive.status()).st_size;
    bytes_ = TRY(context(unpack(archive, top, task_.bounds,
                                [this](uint64_t read) {
                                  pulse_.transfer.bytes = std::max(pulse_.transfer.bytes, read);
                                  return pulse_.beat();
                                }),
                         "unpack"));
    pulse_.transfer.bytes = pulse_.transfer.total_bytes;
    return {};
  }

  const task::Fetch& task_;
  Pulse pulse_;
  Fd entry_;
  Result<> made_;  // a cached copy that is still good needs no entry
  std::string name_ = task_.source.file_name();
  Draft draft_{[this] { return create_draft(); }, task_.bounds.max_bytes, pulse_};
  uint64_t bytes_ = 0;
  Checksum checksum_;
};

}  // namespace
}  // namespace bobbin::localizer

namespace bobbin::task {

Result<Fetched> perform(const Fetch& task, const Fd& daemon) {
  auto fetched = localizer::Fetcher(task, daemon).run();
  if (!fetched || fetched->reused) (void)delete_tree(task.directory, false);
  return fetched;
}

}  // namespace bobbin::task
