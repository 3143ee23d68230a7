#include "executor/daemon/state/store.h"

#include <sqlite3.h>

#include "executor/json/value.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

using daemon::Container;
using daemon::Store;

ContainerId id(std::string_view name) { return ok(ContainerId::parse(name)); }

Container container(std::string_view name) {
  return {id(name),
          {.user = "alice", .command = {"sleep", "9"}, .limits = {.cpus = 1.5}},
          {.state = State::kPaused, .uid = 4'000'000'000, .pause = {api::PausedBy::kNodeManager}}};
}

std::string contents(const Container& each) {
  return text(each.id, json::print(json::from(each.spec)), json::print(json::from(each.record)));
}

struct Database {
  Scratch scratch;
  std::string path = scratch.path("state.db");

  Store open() const { return ok(Store::open(path)); }

  Strings reloaded() const {
    Strings all;
    for (const auto& each : ok(open().load())) all.push_back(contents(*each));
    return all;
  }

  void execute(const std::string& sql) const {
    sqlite3* database = nullptr;
    EXPECT_EQ(sqlite3_open(path.c_str(), &database), SQLITE_OK);
    const int status = sqlite3_exec(database, sql.c_str(), nullptr, nullptr, nullptr);
    sqlite3_close(database);
    EXPECT_EQ(status, SQLITE_OK);
  }
};

TEST(store, containers_are_there_when_it_is_opened_again) {
  const Database database;
  EXPECT_EQ(database.reloaded(), Strings{});
  for (const char* name : {"a", "b", "c", "a"}) ok(database.open().save_all(container(name)));
  ok(database.open().erase(id("b")));
  EXPECT_EQ(database.reloaded(), Strings{contents(container("a")), contents(container("c"))});
}

TEST(store, a_write_is_there_without_a_clean_close) {
  const Database database;
  Store store = database.open();
  Container saved = container("a");
  ok(store.save_all(saved));
  saved.draft().exit.status = 3;
  ok(store.save_record(saved));
  const Database copy;
  for (const char* file : {"state.db", "state.db-wal"}) copy.scratch.write(file, database.scratch.read(file));
  EXPECT_EQ(copy.reloaded(), Strings{contents(saved)});
}

TEST(store, a_users_text_stays_text) {
  const Database database;
  Container saved = container("007");
  saved.spec.command = {"'); DROP TABLE containers; --", "\"},{\"user\":\"root", "caf\xe9\xff", "?1 %s\n"};
  ok(database.open().save_all(saved));
  const auto loaded = ok(database.open().load()).at(0);
  EXPECT_EQ(loaded->id.str(), "007");
  EXPECT_EQ(loaded->spec.command, saved.spec.command);
}

TEST(store, a_later_schema_is_refused_and_left_alone) {
  const Database database;
  database.execute(text("PRAGMA user_version = ", Store::kSchemaVersion + 1));
  const std::string before = read_file(database.path);
  EXPECT_CONTAINS(error_of(Store::open(database.path)).message, "from a later Bobbin");
  EXPECT_EQ(read_file(database.path), before);
}

TEST(store, fields_from_a_later_release_are_passed_over) {
  const Database database;
  ok(database.open().save_all(container("a")));
  database.execute(R"(UPDATE containers SET progress = '{"new":[1],' || substr(progress, 2))");
  EXPECT_EQ(database.reloaded(), Strings{contents(container("a"))});
}

TEST(store, a_record_of_a_later_version_is_not_misread) {
  const Database database;
  ok(database.open().save_all(container("a")));
  database.execute(R"(UPDATE containers SET progress = replace(progress, '"version":2', '"version":3'))");
  Store store = database.open();
  EXPECT(ok(store.load()).empty() && store.may_lack_containers());
}

TEST(store, a_damaged_row_is_passed_over_and_a_damaged_file_is_named) {
  const Database database;
  ok(database.open().save_all(container("a")));
  ok(database.open().save_all(container("b")));
  database.execute("UPDATE containers SET spec = '{' WHERE id = 'a'");
  EXPECT_EQ(database.reloaded(), Strings{contents(container("b"))});
  database.scratch.write("state.db", std::string(4096, 'x'));
  EXPECT_CONTAINS(error_of(Store::open(database.path)).message, database.path + ": file is not a database");
}

TEST(store, an_early_pause_is_kept_until_it_is_used_or_a_day_old) {
  const Database database;
  for (const char* name : {"used", "stale"}) ok(database.open().add_early_pause(id(name), 1));
  Store store = database.open();
  ok(store.erase_early_pause(id("used")));
  EXPECT(!ok(store.has_early_pause(id("used"))) && ok(store.has_early_pause(id("stale"))));
  ok(store.add_early_pause(id("fresh"), int64_t{25} * 3600 * 1000));
  EXPECT(!ok(store.has_early_pause(id("stale"))) && ok(store.has_early_pause(id("fresh"))));
}

}  // namespace
}  // namespace bobbin::test
