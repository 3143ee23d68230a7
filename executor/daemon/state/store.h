// The daemon's state, in SQLite. A write survives the death of any process at once. A power cut may lose the
// last few, but leaves the database whole.
#pragma once

#include <map>
#include <memory>
#include <variant>

#include "executor/api/diagnostics.h"
#include "executor/daemon/state/cache_entry.h"
#include "executor/daemon/state/container.h"
#include "executor/daemon/state/image_record.h"

struct sqlite3;
struct sqlite3_stmt;

namespace bobbin::daemon {

struct Obituary {
  std::optional<uint32_t> uid;
  api::Explanation explanation;
  BOBBIN_FIELDS(uid, explanation)
};

class Store {
 public:
  static constexpr int kSchemaVersion = 1;

  static Result<Store> open(const std::string& path);

  Result<std::vector<ContainerPtr>> load();
  // Whether the database is new, or load() has passed a container over. Files may then be of one that is not
  // known.
  bool may_lack_containers() const { return may_lack_containers_; }
  Result<> save_all(const Container& container);
  Result<> save_record(const Container& container);
  Result<> erase(const ContainerId& id);
  // Makes what has been stored outlive a power cut.
  void sync() const;

  // How a removed container ended, kept for a week if its client was never told, so that a repeated Run
  // does not run it again.
  Result<> add_unclaimed(const Container& container);
  Result<std::optional<Record>> find_unclaimed(const ContainerId& id, const std::string& token);

  // What is left of the last `most` containers that were removed.
  Result<> open_history(uint32_t most);
  Result<> add_history(const Obituary& obituary);
  Result<std::optional<Obituary>> find_history(const ContainerId& id);

  Result<std::vector<CacheEntry>> load_cache();
  Result<> save_cache_entry(const CacheEntry& entry);
  Result<> erase_cache_entry(const std::string& directory);

  Result<std::vector<ImageRecord>> load_images();
  Result<> save_image(const ImageRecord& record);
  Result<> erase_image(const std::string& digest);

  Result<std::vector<RepositoryRecord>> load_repositories();
  Result<> save_repository(const RepositoryRecord& record);
  Result<> erase_repository(const std::string& key);

  // A NodeManager's pause that came before the launch.
  Result<> add_early_pause(const ContainerId& id, int64_t time_ms);
  Result<bool> has_early_pause(const ContainerId& id);
  Result<> erase_early_pause(const ContainerId& id);

 private:
  using Argument = std::variant<int64_t, std::string_view>;
  using Row = std::vector<std::string>;
  struct Close {
    void operator()(sqlite3* database) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  Result<> prepare_schema();
  Result<> drop_old_history();
  Result<sqlite3_stmt*> statement(std::string_view sql);
  Result<std::vector<Row>> query(std::string_view sql, std::initializer_list<Argument> arguments = {});
  Result<> run(std::string_view sql, std::initializer_list<Argument> arguments = {});
  Failure failure() const;

  std::string path_;
  bool may_lack_containers_ = false;
  int64_t most_history_ = 0;
  int64_t last_history_ = 0;
  std::unique_ptr<sqlite3, Close> database_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>, std::less<>> statements_;
};

}  // namespace bobbin::daemon
