#include "executor/daemon/resources/cache.h"

#include "common/clock.h"
#include "executor/daemon/runtime/workers.h"
#include "executor/daemon/state/boot.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

// Syncing would double a download's time. The kernel writes dirty pages out within about half a minute, so an
// entry is dropped only if the machine went down within this long of its download.
constexpr std::chrono::milliseconds kWriteOutTime = std::chrono::minutes(5);
constexpr std::chrono::milliseconds kTidyDelay{50};
constexpr size_t kMostPerWorker = 1000;

api::CacheEntry shown(const CacheEntry& entry, bool in_use) {
  return {entry.url,    entry.visibility, entry.user, entry.application,
          entry.path(), entry.bytes,      in_use,     format_time(entry.used_ms)};
}

}  // namespace

Result<> Cache::load() {
  for (CacheEntry& entry : TRY(core_.store.load_cache())) {
    if (!entry.boot_id.empty() && entry.boot_id != boot_id()) entry.complete = false;
    if (!entry.complete) entry.key.clear();
    if (!entry.key.empty()) current_[entry.key] = entry.directory;
    entries_.emplace(entry.directory, entry);
  }
  mark_written_out();
  tidy_soon();
  return {};
}

const CacheEntry* Cache::find(const std::string& key) const {
  const auto found = current_.find(key);
  return found != current_.end() ? &entries_.at(found->second) : nullptr;
}

bool Cache::holds(const std::string& path) const {
  const auto found = entries_.find(split_path(path).parent);
  return found != entries_.end() && found->second.complete;
}

void Cache::set_busy(const std::string& key, bool busy) {
  busy ? void(busy_.insert(key)) : void(busy_.erase(key));
}

Result<> Cache::begin(const CacheEntry& entry) {
  TRY(core_.store.save_cache_entry(entry));
  entries_[entry.directory] = entry;
  worked_on_.insert(entry.directory);
  return {};
}

Result<CacheEntry> Cache::finish(const std::string& directory, const std::string& key,
                                 const task::Fetched& fetched) {
  worked_on_.erase(directory);
  tidy_soon();
  if (current_.contains(key)) outdate(entries_.at(current_.at(key)));
  CacheEntry entry = entries_.at(directory);
  entry.key = key;
  entry.version = fetched.version;
  entry.bytes = fetched.bytes;
  entry.source_bytes = fetched.source_bytes;
  entry.checksum = fetched.checksum;
  entry.complete = true;
  entry.fetched_ms = entry.used_ms = now_ms();
  entry.boot_id = boot_id();
  TRY(core_.store.save_cache_entry(entry));
  current_[key] = directory;
  if (!writing_out_.pending())
    writing_out_ = Timer(core_.loop, kWriteOutTime, [this] { mark_written_out(); });
  return entries_[directory] = entry;
}

void Cache::abandon(const std::string& directory, bool maybe_left) {
  worked_on_.erase(directory);
  maybe_left ? tidy_soon() : forget(directory);
}

void Cache::touch(const std::string& key) {
  CacheEntry& entry = entries_.at(current_.at(key));
  entry.used_ms = now_ms();
  (void)core_.store.save_cache_entry(entry);
}

void Cache::outdate(CacheEntry& entry) {
  const auto found = current_.find(entry.key);
  if (found != current_.end() && found->second == entry.directory) current_.erase(found);
  entry.key.clear();
  (void)core_.store.save_cache_entry(entry);
}

void Cache::mark_written_out() {
  for (auto& [directory, entry] : entries_) {
    if (entry.boot_id.empty() || !entry.complete) continue;
    if (now_ms() - entry.fetched_ms >= kWriteOutTime.count()) {
      entry.boot_id.clear();
      (void)core_.store.save_cache_entry(entry);
    } else if (!writing_out_.pending()) {
      writing_out_ = Timer(core_.loop, kWriteOutTime, [this] { mark_written_out(); });
    }
  }
}

void Cache::follow(const Record& record) {
  if (!record.is_parked() || record.moves->checkpoint->saved_for != api::SavedFor::kShutdown) return;
  for (const Resource& each : record.resources->list) {
    const auto found = entries_.find(split_path(each.path).parent);
    if (found != entries_.end() && !std::exchange(found->second.boot_id, "").empty())
      (void)core_.store.save_cache_entry(found->second);
  }
}

// Least recently used first.
std::vector<CacheEntry*> Cache::unused() {
  const Census& census = core_.registry.census();
  std::vector<CacheEntry*> found;
  for (auto& [directory, entry] : entries_) {
    if (!census.uses_cache_entry(directory) && !worked_on_.contains(directory) && !is_busy(entry.key))
      found.push_back(&entry);
  }
  std::sort(found.begin(), found.end(), [](auto* a, auto* b) { return a->used_ms < b->used_ms; });
  return found;
}

uint64_t Cache::bytes() const {
  uint64_t total = 0;
  for (const auto& [directory, entry] : entries_) total += worked_on_.contains(directory) ? 0 : entry.bytes;
  return total;
}

void Cache::tidy_soon() {
  if (!entries_.empty() && !tidying_.pending()) tidying_ = Timer(core_.loop, kTidyDelay, [this] { tidy(); });
}

void Cache::tidy() {
  const auto may_go_unasked = [](const auto& each) {
    return each.second.key.empty() || each.second.visibility == Visibility::kApplication;
  };
  uint64_t total = bytes();
  if (total <= core_.settings.cache_size && std::ranges::none_of(entries_, may_go_unasked)) return;
  std::vector<CacheEntry*> candidates = unused();
  std::erase_if(candidates, [&](const CacheEntry* entry) { return undeletable_.contains(entry->directory); });
  auto end = std::stable_partition(candidates.begin(), candidates.end(), [&](const CacheEntry* entry) {
    return entry->key.empty() || (entry->visibility == Visibility::kApplication &&
                                  !core_.registry.census().has_application(entry->user, entry->application));
  });
  std::for_each(candidates.begin(), end, [&](const CacheEntry* entry) { total -= entry->bytes; });
  while (end != candidates.end() && total > core_.settings.cache_size) total -= (*end++)->bytes;
  evict({candidates.begin(), end}, [](const Result<>& /*logged*/) {});
}

void Cache::prune(const Chooser& chosen, std::function<void(Result<api::CacheReply>)> done) {
  std::vector<CacheEntry*> victims = unused();
  std::erase_if(victims, [&](const CacheEntry* entry) { return !chosen(*entry); });
  api::CacheReply reply{{}, 0, core_.settings.cache_size};
  for (const CacheEntry* entry : victims) {
    if (!entry->complete) continue;  // no listing has it
    reply.entries.push_back(shown(*entry, false));
    reply.bytes += entry->bytes;
  }
  evict(victims, [reply, done = std::move(done)](const Result<>& deleted) {
    done(deleted.map([&] { return reply; }));
  });
}

void Cache::evict(const std::vector<CacheEntry*>& entries, const Done& done) {
  std::map<std::pair<std::string, size_t>, std::vector<std::string>> batches;
  size_t count = 0;
  for (CacheEntry* entry : entries) {
    entry->complete = false;
    outdate(*entry);
    worked_on_.insert(entry->directory);
    batches[{entry->user, count++ / kMostPerWorker}].push_back(entry->directory);
  }
  if (batches.empty()) return core_.loop.post([done] { done({}); });
  const auto tally = std::make_shared<std::pair<size_t, Result<>>>(batches.size(), Result<>());
  for (const auto& [owner, directories] : batches) {
    delete_as(owner.first, directories, [tally, done](const Result<>& deleted) {
      if (!deleted) tally->second = deleted;
      if (--tally->first == 0) done(tally->second);
    });
  }
}

// What cannot be deleted, such as a banned user's files, stays listed until a prune succeeds.
void Cache::delete_as(const std::string& user, const std::vector<std::string>& directories,
                      const Done& done) {
  auto heard = [this, directories, done](const Result<task::Answer>& answer) {
    const bool again = !answer && answer.error().cause == Cause::kInterrupted;
    for (const auto& directory : directories) {
      if (!answer && !again) undeletable_.insert(directory);
      abandon(directory, !answer);
    }
    auto deleted = context(answer.map([](const task::Answer& /*none*/) {}), "evict from ",
                           split_path(directories.front()).parent);
    if (!deleted && !again) log_line(deleted.error().message + "; root can delete " + join(directories, " "));
    done(deleted);
  };
  const task::Delete work{directories, false};
  user.empty() ? Worker::start(core_, op::StartLocalizer{}, seal(task::LocalizerTask{work}), heard)
               : Worker::start(core_, op::StartWorker{user}, seal(task::Task{work}), heard);
}

void Cache::forget(const std::string& directory) {
  entries_.erase(directory);
  undeletable_.erase(directory);
  (void)core_.store.erase_cache_entry(directory);
}

api::CacheReply Cache::describe(const Chooser& chosen) const {
  const Census& census = core_.registry.census();
  api::CacheReply reply{{}, 0, core_.settings.cache_size};
  for (const auto& [directory, entry] : entries_) {
    if ((!entry.complete && !undeletable_.contains(directory)) || !chosen(entry)) continue;
    reply.entries.push_back(shown(entry, census.uses_cache_entry(directory)));
    reply.bytes += entry.bytes;
  }
  std::sort(reply.entries.begin(), reply.entries.end(),
            [](const auto& a, const auto& b) { return a.used_at > b.used_at; });
  return reply;
}

}  // namespace bobbin::daemon
