// The index of the cache, and eviction. The daemon never touches an entry's files: their owner does.
#pragma once

#include <set>

#include "executor/daemon/runtime/core.h"

namespace bobbin::daemon {

class Cache {
 public:
  using Chooser = std::function<bool(const CacheEntry&)>;

  explicit Cache(Core core) : core_(core) {}
  Result<> load();

  const CacheEntry* find(const std::string& key) const;
  bool holds(const std::string& path) const;
  // Without what is being filled or deleted.
  uint64_t bytes() const;

  // While a key is being looked into, none of its entries is evicted.
  bool is_busy(const std::string& key) const { return busy_.contains(key); }
  void set_busy(const std::string& key, bool busy);

  // An entry is stored before its directory is made, so that no crash leaves files that the index lacks.
  Result<> begin(const CacheEntry& entry);
  Result<CacheEntry> finish(const std::string& directory, const std::string& key,
                            const task::Fetched& fetched);
  // `maybe_left` if its localizer did not live to clear up.
  void abandon(const std::string& directory, bool maybe_left);
  void touch(const std::string& key);

  // Evicts what is out of date, what belongs to a departed application, and what is over the limit.
  // A checkpoint for a shutdown has written its entries to disk, so the next boot can trust them.
  void follow(const Record& record);
  void tidy_soon();
  // Deletes those of the chosen that nothing uses.
  void prune(const Chooser& chosen, std::function<void(Result<api::CacheReply>)> done);
  api::CacheReply describe(const Chooser& chosen) const;

 private:
  std::vector<CacheEntry*> unused();
  void tidy();
  void mark_written_out();
  void outdate(CacheEntry& entry);
  void evict(const std::vector<CacheEntry*>& entries, const Done& done);
  void delete_as(const std::string& user, const std::vector<std::string>& directories, const Done& done);
  void forget(const std::string& directory);

  Core core_;
  std::map<std::string, CacheEntry> entries_;   // by directory
  std::map<std::string, std::string> current_;  // the directory for each key
  std::set<std::string> busy_;
  std::set<std::string> worked_on_;  // directories being filled or deleted
  std::set<std::string> undeletable_;
  Timer tidying_;
  Timer writing_out_;
};

}  // namespace bobbin::daemon
