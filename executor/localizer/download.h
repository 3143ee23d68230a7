// Copies a source into a file: a function for each scheme.
#pragma once

#include <functional>

#include "executor/localizer/checksum.h"
#include "executor/localizer/http.h"
#include "executor/tasks/localizer.h"

namespace bobbin::localizer {

constexpr const char* kDraftName = ".download";  // no source's file name starts with a dot

// Makes a directory in the cache, and opens it.
Result<Fd> make_entry(const std::string& directory);
Result<Fd> open_local(const Source& source);

// The file that is being written. It is made when the first byte, or the end, is known to be wanted.
class Draft {
 public:
  Draft(std::function<Result<Fd>()> create, uint64_t max_bytes, Pulse& pulse)
      : create_(std::move(create)), max_bytes_(max_bytes), pulse_(pulse) {}

  // Empties it, for a source of `length` bytes.
  Result<> start(std::optional<uint64_t> length);
  Result<> append(std::string_view bytes);

  uint64_t size() const { return pulse_.transfer.bytes; }
  const Checksum& checksum() const { return checksum_; }
  const Fd& file() const { return file_; }

 private:
  Result<> check_size(uint64_t bytes) const;

  std::function<Result<Fd>()> create_;
  uint64_t max_bytes_;
  Pulse& pulse_;
  Fd file_;
  Checksum checksum_;
};

// Calls `attempt` until it succeeds, fails for good, or has failed `tries` times without adding to the draft.
Result<task::Fetched> keep_trying(uint32_t tries, const Draft& draft, Pulse& pulse,
                                  const std::function<Result<task::Fetched>()>& attempt,
                                  const Http* server = nullptr);

Result<task::Fetched> download_http(const task::Fetch& task, Draft& draft, Pulse& pulse);
Result<task::Fetched> download_webhdfs(const task::Fetch& task, Draft& draft, Pulse& pulse);

}  // namespace bobbin::localizer
