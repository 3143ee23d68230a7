// What commit b516e62 stored, from tests/released/record, opens whole.
#include <sqlite3.h>

#include <filesystem>
#include <map>

#include "common/record_format.h"
#include "executor/accounts/command.h"
#include "executor/daemon/services/journal.h"
#include "executor/daemon/state/store.h"
#include "executor/job/status_file.h"
#include "executor/json/value.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

struct Released : Scratch {
  Released() {
    ok(admin::run_command(
        {"/bin/tar", "--no-same-owner", "-xf", "tests/released/b516e62.tar.gz", "-C", path("")}));
  }
  daemon::Store store() const { return ok(daemon::Store::open(path("daemon/state.db"))); }

  // The second column, by the first.
  std::map<std::string, json::Value> rows(const char* sql) const {
    using Rows = std::map<std::string, json::Value>;
    Rows found;
    sqlite3* database = nullptr;
    sqlite3_open(path("daemon/state.db").c_str(), &database);
    auto add = [](void* into, int /*count*/, char** values, char** /*names*/) {
      (*static_cast<Rows*>(into))[values[0]] = json::parse(values[1]).value_or(json::Value{});
      return 0;
    };
    EXPECT_EQ(sqlite3_exec(database, sql, add, &found, nullptr), SQLITE_OK);
    sqlite3_close(database);
    return found;
  }
};

// Every value that was stored is there, at any depth.
void expect_whole(const json::Value& stored, const json::Value& loaded) {
  EXPECT(!stored.is_null());
  if (const auto* members = stored.as<json::Object>()) {
    for (const json::Member& each : *members) {
      const Note note(each.key);
      if (!each.value.is_null()) expect_whole(each.value, loaded[each.key]);
    }
  } else if (const auto* items = stored.as<json::Array>();
             items != nullptr && loaded.as<json::Array>() != nullptr) {
    EXPECT_EQ(loaded.as<json::Array>()->size(), items->size());
    for (size_t index = 0; index < items->size(); ++index)
      expect_whole(items->at(index), loaded.as<json::Array>()->at(index));
  } else {
    EXPECT_EQ(json::print(loaded), json::print(stored));
  }
}

TEST(released, the_database_opens_with_every_field) {
  const Released old;
  const auto progress = old.rows("SELECT id, progress FROM containers");
  const auto specs = old.rows("SELECT id, spec FROM containers");
  const auto cache = old.rows("SELECT directory, entry FROM cache");
  const auto images = old.rows("SELECT digest, entry FROM images");
  const auto history = old.rows("SELECT id, entry FROM history");
  daemon::Store store = old.store();
  std::map<std::string, std::string> states;
  for (const auto& each : ok(store.load())) {
    states[each->id.str()] = name_of(each->state());
    expect_whole(progress.at(each->id.str()), json::from(each->progress));
    expect_whole(specs.at(each->id.str()), json::from(each->spec));
  }
  EXPECT_EQ(show(states),
            R"(["docker": "RUNNING", "ended": "COMPLETE", "paused": "PAUSED", "queued": "QUEUED", )"
            R"("running": "RUNNING", "saved": "CHECKPOINTED", "service": "RUNNING"])");
  EXPECT_EQ(ok(store.load_cache()).size(), 3);
  for (const auto& each : ok(store.load_cache())) expect_whole(cache.at(each.directory), json::from(each));
  expect_whole(images.begin()->second, json::from(ok(store.load_images()).at(0)));
  ok(store.open_history(10));
  expect_whole(history.at("removed"), json::from(ok(store.find_history(ok(ContainerId::parse("removed"))))));
}

TEST(released, status_files_and_the_helpers_records_agree_with_the_database) {
  const Released old;
  int running = 0;
  for (const auto& each : ok(old.store().load())) {
    if (each->has_no_process()) continue;
    const Note note(each->id.str());
    const daemon::Progress& progress = each->progress;
    const StatusFile status = StatusFile::parse(old.read(text("daemon/status/", progress.attempt)));
    EXPECT(status.started && !status.exit_status);
    EXPECT_EQ(status.launched.value_or(StatusFile::Launched{}).pid, progress.pid);
    const helper::Record record = ok(helper::decode_record(old.read(text("helper/", each->id))));
    EXPECT_EQ(text(record.user, " ", record.cgroup_parent, " ", record.work_dir),
              text("alice ", progress.cgroup_parent, " ", progress.work_dir));
    EXPECT_EQ(std::optional(record.uid), progress.uid);
    EXPECT_EQ(record.directories.at(0).path, progress.work_dir);
    EXPECT_EQ(record.docker.cgroups, progress.engine_cgroups);
    const helper::Record again = ok(helper::decode_record(helper::encode_record(record)));
    EXPECT_EQ(json::print(json::from(again)), json::print(json::from(record)));
    ++running;
  }
  EXPECT_EQ(running, 4);
}

TEST(released, a_services_journal_has_every_child) {
  const Released old;
  const Fd directory = ok(open_path(old.path("daemon/services"), kDirectory));
  const std::string name =
      std::filesystem::directory_iterator(old.path("daemon/services"))->path().filename();
  daemon::Family family;
  ok(daemon::Journal(directory, name).load(family));
  Strings children;
  for (const auto& each : family.everything().children)
    children.push_back(text(each.id, " ", each.exit_status));
  EXPECT_EQ(children, Strings{"0 5", "1 -1000", "2 -1000"});
}

}  // namespace
}  // namespace bobbin::test
