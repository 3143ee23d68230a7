#include "executor/daemon/state/store.h"

#include <sqlite3.h>
#include <unistd.h>

#include "executor/daemon/state/stored_record.h"
#include "executor/events/log.h"
#include "executor/json/value.h"

namespace bobbin::daemon {
namespace {

constexpr int64_t kEarlyPauseLifeMs = 24LL * 3600 * 1000;
constexpr int64_t kUnclaimedLifeMs = 7 * kEarlyPauseLifeMs;
constexpr int kBusyTimeoutMs = 1000;

// `spec`, `progress` (a Record) and `entry` are JSON. A later release may add fields to them without a new
// schema version.
constexpr const char* kSchema = R"(
  BEGIN;
  CREATE TABLE containers (id TEXT NOT NULL UNIQUE, progress TEXT NOT NULL, spec TEXT NOT NULL);
  CREATE TABLE early_pauses (id TEXT PRIMARY KEY, time_ms INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TABLE unclaimed (id TEXT, token TEXT, progress TEXT NOT NULL, time_ms INTEGER NOT NULL,
                          PRIMARY KEY (id, token));
  CREATE TABLE cache (directory TEXT PRIMARY KEY, entry TEXT NOT NULL);
  CREATE TABLE images (digest TEXT PRIMARY KEY, entry TEXT NOT NULL);
  PRAGMA user_version = 1;
  COMMIT;
)";

Result<ContainerPtr> to_container(const std::vector<std::string>& row) {
  ContainerId id = TRY(ContainerId::parse(row[0]));
  Record record = TRY(parse_record(row[1]));
  return std::make_shared<Container>(std::move(id), TRY(json::parse_as<api::Spec>(row[2])),
                                     std::move(record));
}

// One damaged row must not stop the node. It stays in the database.
template <class T>
void keep_if_whole(Result<T> read, std::string_view what, const std::string& key, std::vector<T>& all) {
  if (read) return all.push_back(std::move(*read));
  log_line(text("the record of ", what, " ", quote(key),
                " is damaged, and is passed over: ", read.error().message),
           Level::kError);
}

}  // namespace

void Store::Close::operator()(sqlite3* database) const { sqlite3_close_v2(database); }
void Store::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Result<Store> Store::open(const std::string& path) {
  Store store;
  store.path_ = path;
  sqlite3* database = nullptr;
  const int opened = sqlite3_open_v2(
      path.c_str(), &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  store.database_.reset(database);
  if (opened != SQLITE_OK) return store.failure();
  sqlite3_busy_timeout(database, kBusyTimeoutMs);
  TRY(store.prepare_schema());
  return store;
}

Result<> Store::prepare_schema() {
  const int version = parse_number<int>(TRY(query("PRAGMA user_version")).at(0).at(0)).value_or(0);
  if (version > kSchemaVersion) {
    return fail(path_, " has schema version ", version, ", from a later Bobbin; this one reads up to ",
                kSchemaVersion, ": install the later release again");
  }
  TRY(run("PRAGMA journal_mode = WAL"));
  TRY(run("PRAGMA synchronous = NORMAL"));
  TRY(run("PRAGMA temp_store = MEMORY"));  // the daemon cannot write in /var/tmp
  may_lack_containers_ = version == 0;
  if (version == 0 && sqlite3_exec(database_.get(), kSchema, nullptr, nullptr, nullptr) != SQLITE_OK)
    return failure();
  return {};
}

Result<std::vector<ContainerPtr>> Store::load() {
  std::vector<ContainerPtr> containers;
  const auto rows = TRY(query("SELECT id, progress, spec FROM containers"));
  for (const Row& row : rows) keep_if_whole(to_container(row), "container", row[0], containers);
  may_lack_containers_ = may_lack_containers_ || containers.size() < rows.size();
  return containers;
}

Result<> Store::save_all(const Container& container) {
  return run(
      "INSERT INTO containers VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET progress = ?2, spec = ?3",
      {container.id.str(), json::print(json::from(container.record)),
       json::print(json::from(container.spec))});
}

Result<> Store::save_record(const Container& container) {
  return run("UPDATE containers SET progress = ?2 WHERE id = ?1",
             {container.id.str(), json::print(json::from(container.record))});
}

Result<> Store::erase(const ContainerId& id) {
  return run("DELETE FROM containers WHERE id = ?1", {id.str()});
}

// SQLite holds no lock on its log.
void Store::sync() const {
  if (const auto log = open_path(path_ + "-wal", O_RDONLY)) fsync(log->get());
}

Result<> Store::add_unclaimed(const Container& container) {
  const int64_t time_ms = container.record.exit.time_ms;
  TRY(run("DELETE FROM unclaimed WHERE time_ms < ?1", {time_ms - kUnclaimedLifeMs}));
  return run("INSERT OR REPLACE INTO unclaimed VALUES (?1, ?2, ?3, ?4)",
             {container.id.str(), container.spec.token, json::print(json::from(container.record)), time_ms});
}

Result<std::optional<Record>> Store::find_unclaimed(const ContainerId& id, const std::string& token) {
  const auto rows =
      TRY(query("SELECT progress FROM unclaimed WHERE id = ?1 AND token = ?2", {id.str(), token}));
  if (rows.empty()) return std::nullopt;
  return TRY(parse_record(rows[0][0]));
}

// Older databases gain the table here.
Result<> Store::open_history(uint32_t most) {
  TRY(
      run("CREATE TABLE IF NOT EXISTS history (number INTEGER PRIMARY KEY, id TEXT NOT NULL, entry TEXT NOT "
          "NULL)"));
  TRY(run("CREATE INDEX IF NOT EXISTS history_by_id ON history (id)"));
  last_history_ =
      parse_number<int64_t>(TRY(query("SELECT MAX(number) FROM history")).at(0).at(0)).value_or(0);
  most_history_ = most;
  return drop_old_history();
}

Result<> Store::drop_old_history() {
  return run("DELETE FROM history WHERE number <= ?1", {last_history_ - most_history_});
}

// Old entries go in batches, which spares most removals a write.
Result<> Store::add_history(const Obituary& obituary) {
  constexpr int64_t kBatch = 32;
  if (most_history_ == 0) return {};
  TRY(run("INSERT INTO history VALUES (?1, ?2, ?3)",
          {last_history_ + 1, obituary.explanation.id, json::print(json::from(obituary))}));
  return ++last_history_ % kBatch == 0 ? drop_old_history() : Result<>();
}

Result<std::optional<Obituary>> Store::find_history(const ContainerId& id) {
  if (most_history_ == 0) return std::nullopt;
  const auto rows =
      TRY(query("SELECT entry FROM history WHERE id = ?1 AND number > ?2 ORDER BY number DESC LIMIT 1",
                {id.str(), last_history_ - most_history_}));
  if (rows.empty()) return std::nullopt;
  return TRY(json::parse_as<Obituary>(rows[0][0]));
}

Result<std::vector<CacheEntry>> Store::load_cache() {
  std::vector<CacheEntry> entries;
  for (const Row& row : TRY(query("SELECT directory, entry FROM cache")))
    keep_if_whole(json::parse_as<CacheEntry>(row[1]), "cache entry", row[0], entries);
  return entries;
}

Result<> Store::save_cache_entry(const CacheEntry& entry) {
  return run("INSERT OR REPLACE INTO cache VALUES (?1, ?2)",
             {entry.directory, json::print(json::from(entry))});
}

Result<> Store::erase_cache_entry(const std::string& directory) {
  return run("DELETE FROM cache WHERE directory = ?1", {directory});
}

Result<std::vector<ImageRecord>> Store::load_images() {
  std::vector<ImageRecord> records;
  for (const Row& row : TRY(query("SELECT digest, entry FROM images")))
    keep_if_whole(json::parse_as<ImageRecord>(row[1]), "image", row[0], records);
  return records;
}

Result<> Store::save_image(const ImageRecord& record) {
  return run("INSERT OR REPLACE INTO images VALUES (?1, ?2)",
             {record.digest, json::print(json::from(record))});
}

Result<> Store::erase_image(const std::string& digest) {
  return run("DELETE FROM images WHERE digest = ?1", {digest});
}

// The table is made by the first pull, so that a daemon can start on a full disk.
Result<std::vector<RepositoryRecord>> Store::load_repositories() {
  std::vector<RepositoryRecord> records;
  if (TRY(query("SELECT name FROM sqlite_master WHERE name = 'repositories'")).empty()) return records;
  for (const Row& row : TRY(query("SELECT key, entry FROM repositories")))
    keep_if_whole(json::parse_as<RepositoryRecord>(row[1]), "repository", row[0], records);
  return records;
}

Result<> Store::save_repository(const RepositoryRecord& record) {
  TRY(run("CREATE TABLE IF NOT EXISTS repositories (key TEXT PRIMARY KEY, entry TEXT NOT NULL)"));
  return run("INSERT OR REPLACE INTO repositories VALUES (?1, ?2)",
             {record.key(), json::print(json::from(record))});
}

Result<> Store::erase_repository(const std::string& key) {
  return run("DELETE FROM repositories WHERE key = ?1", {key});
}

Result<> Store::add_early_pause(const ContainerId& id, int64_t time_ms) {
  TRY(run("DELETE FROM early_pauses WHERE time_ms < ?1", {time_ms - kEarlyPauseLifeMs}));
  return run("INSERT OR REPLACE INTO early_pauses VALUES (?1, ?2)", {id.str(), time_ms});
}

Result<bool> Store::has_early_pause(const ContainerId& id) {
  return !TRY(query("SELECT 1 FROM early_pauses WHERE id = ?1", {id.str()})).empty();
}

Result<> Store::erase_early_pause(const ContainerId& id) {
  return run("DELETE FROM early_pauses WHERE id = ?1", {id.str()});
}

Result<sqlite3_stmt*> Store::statement(std::string_view sql) {
  if (const auto known = statements_.find(sql); known != statements_.end()) return known->second.get();
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(database_.get(), sql.data(), static_cast<int>(sql.size()), &prepared, nullptr) !=
      SQLITE_OK)
    return failure();
  return statements_.emplace(sql, prepared).first->second.get();
}

Result<std::vector<Store::Row>> Store::query(std::string_view sql,
                                             std::initializer_list<Argument> arguments) {
  sqlite3_stmt* prepared = TRY(statement(sql));
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> in_use(prepared, sqlite3_reset);
  int index = 0;
  for (const Argument& argument : arguments) {
    const auto* words = std::get_if<std::string_view>(&argument);
    const int bound = words != nullptr ? sqlite3_bind_text64(prepared, ++index, words->data(), words->size(),
                                                             SQLITE_STATIC, SQLITE_UTF8)
                                       : sqlite3_bind_int64(prepared, ++index, std::get<int64_t>(argument));
    if (bound != SQLITE_OK) return failure();
  }
  std::vector<Row> rows;
  int step = SQLITE_OK;
  while ((step = sqlite3_step(prepared)) == SQLITE_ROW) {
    Row& row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(prepared); ++column) {
      const auto* value = reinterpret_cast<const char*>(sqlite3_column_text(prepared, column));
      row.emplace_back(value != nullptr ? value : "");
    }
  }
  if (step != SQLITE_DONE) return failure();
  return rows;
}

Result<> Store::run(std::string_view sql, std::initializer_list<Argument> arguments) {
  TRY(query(sql, arguments));
  return {};
}

Failure Store::failure() const {
  return fail("state database ", path_, ": ", sqlite3_errmsg(database_.get()));
}

}  // namespace bobbin::daemon
