#include "executor/localizer/download.h"

#include <unistd.h>

#include "executor/files/local_source.h"
#include "executor/json/units.h"

namespace bobbin::localizer {

// Whoever asks, the localizer writes only in its own account's part of the cache.
Result<Fd> make_entry(const std::string& directory) {
  const auto [above, name] = split_path(directory);
  const Fd cache = TRY(context(open_path(above, kDirectory), "the cache (see `bobbin doctor`)"));
  if (TRY(cache.status()).st_uid != geteuid())
    return fail(above, " is another account's: run `bobbin doctor`");
  TRY(check(mkdirat(cache.get(), name.c_str(), 0755), "make a directory in ", above));
  return open_beneath(cache, name, kDirectory);
}

Result<Fd> open_local(const Source& source) {
  auto file = open_source(source.location);
  if (source.visibility != Visibility::kPublic) return file;
  if (failed_with(file, EACCES) || (file && (TRY(file->status()).st_mode & S_IROTH) == 0))
    return fail("a public resource must be readable by everyone, as must the directories above it");
  return file;
}

Result<> Draft::start(std::optional<uint64_t> length) {
  TRY(check_size(length.value_or(0)));
  checksum_ = {};
  pulse_.transfer = {0, length.value_or(0)};
  if (!file_) return create_().map([&](Fd made) { file_ = std::move(made); });
  TRY(check(ftruncate(file_.get(), 0), "truncate"));
  return check(lseek(file_.get(), 0, SEEK_SET), "lseek");
}

Result<> Draft::append(std::string_view bytes) {
  TRY(check_size(size() + bytes.size()));
  TRY(context(write_all(file_.get(), bytes), "store it in the cache"));
  if (!bytes.empty()) checksum_.add(bytes);  // zlib starts afresh at a null pointer
  pulse_.transfer.bytes += bytes.size();
  return pulse_.beat();
}

Result<> Draft::check_size(uint64_t bytes) const {
  if (bytes <= max_bytes_) return {};
  return fail("it is larger than the limit of ", format_size(max_bytes_), " (localize.max.size)");
}

Result<task::Fetched> keep_trying(uint32_t tries, const Draft& draft, Pulse& pulse,
                                  const std::function<Result<task::Fetched>()>& attempt, const Http* server) {
  constexpr std::chrono::milliseconds kFirstDelay{250};
  constexpr std::chrono::minutes kLongestRest{5};
  uint64_t furthest = 0;
  for (uint32_t failures = 0, made = 1;; ++made) {
    auto fetched = attempt();
    if (!failed_with(fetched, EAGAIN)) return fetched;
    failures = draft.size() > furthest ? 1 : failures + 1;
    furthest = std::max(furthest, draft.size());
    if (failures >= tries)
      return fail(fetched.error().message, " (tried ", made, made == 1 ? " time)" : " times)");
    const auto asked = std::min<std::chrono::seconds>(
        server != nullptr ? server->asked_rest() : std::chrono::seconds(), kLongestRest);
    TRY(pulse.sleep(
        std::max<std::chrono::milliseconds>(asked, kFirstDelay * (1 << std::min(2 * (failures - 1), 6U)))));
  }
}

}  // namespace bobbin::localizer
