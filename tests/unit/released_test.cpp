// What commit b516e62 stored, from tests/released/record, opens whole.
#include <sqlite3.h>

#include <filesystem>
#include <map>

#include "common/record_format.h"
#include "executor/accounts/command.h"
#include "executor/daemon/services/journal.h"
#include "executor/daemon/state/store.h"
#include "executor/daemon/state/stored_record.h"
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
  for (const json::Member& each : stored.members()) {
    const Note note(each.key);
    if (!each.value.is_null()) expect_whole(each.value, loaded[each.key]);
  }
  const auto items = stored.items();
  EXPECT_EQ(loaded.items().size(), items.size());
  for (size_t index = 0; index < items.size(); ++index) expect_whole(items[index], loaded.items().at(index));
  if (items.empty() && stored.members().empty()) EXPECT_EQ(json::print(loaded), json::print(stored));
}

// A record's fields, under the names that they had in version 1.
json::Value flattened(const daemon::Record& record) {
  json::Object flat = json::from(record).members();
  const auto add = [&](const std::string& keys, const auto&... fields) {
    const Strings names = split(keys, ' ');
    auto name = names.begin();
    (flat.insert(flat.begin(), {*name++, json::from(fields)}), ...);
  };
  const auto& [attempt, pause, stop, exit] = std::tie(record.attempt, record.pause, record.stop, record.exit);
  add("attempt boot_id cgroup_parent started_ms", attempt.number, attempt.boot_id, attempt.cgroup_parent,
      attempt.started_ms);
  add("pid monitor_pid engine_cgroups released", attempt.pid, attempt.monitor_pid, attempt.engine_cgroups,
      attempt.released);
  add("paused_by paused_ms frozen_ms", pause.by, pause.asked_ms, pause.frozen_ms);
  add("kill_ordered_ms kill_at_ms killed_while_paused kill_status", stop.ordered_ms, stop.kill_at_ms,
      stop.while_paused, stop.status);
  add("exit_status finished_ms refusal final_usage", exit.status, exit.time_ms, exit.refusal, exit.usage);
  const auto& [resources, upgrade, image, moves] =
      std::tie(*record.resources, *record.upgrade, *record.image, *record.moves);
  add("resources last_resource cache_mount", resources.list, resources.last, resources.cache_mount);
  add("upgraded_through command former_command restart", upgrade.through, upgrade.command,
      upgrade.former_command, upgrade.restart);
  add("swaps restart_token restart_failure", upgrade.swaps, upgrade.token, upgrade.failure);
  add("probation_ms probation_ends_ms", upgrade.probation_ms, upgrade.probation_ends_ms);
  add("image image_config network image_archives", image.id, image.config, image.network, image.archives);
  add("transit move former_move move_token", moves.transit, moves.report, moves.former, moves.token);
  add("left_by checkpoint view", moves.left_by, moves.checkpoint, moves.view);
  return json::Value(std::move(flat));
}

// The release's own data has most fields at their defaults.
TEST(released, a_record_of_version_1_keeps_each_value_in_its_place) {
  const char* stored =
      R"({"state":"KILLING","arrival":1,"attempt":2,"boot_id":"b","uid":3,"client_pid":4,"pid":5,
      "monitor_pid":6,"cgroup_parent":"c","work_dir":"w","log_dir":"l","created_ms":7,"started_ms":8,"paused_ms":9,
      "finished_ms":10,"paused_by":"scheduler","kill_ordered_ms":11,"killed_while_paused":true,"kill_at_ms":12,
      "kill_status":13,"exit_status":14,"diagnostics":"d","refusal":"user","final_usage":{"oom_kills":15},
      "released":false,"removing":true,"starts":16,"cache_dir":"cd","resources":[{"name":"r"}],"last_resource":17,
      "command":["new"],"former_command":["old"],"restart":"swapping","swaps":[{"name":"s"}],"restart_token":"rt",
      "restart_failure":"rf","probation_ms":18,"probation_ends_ms":19,"upgraded_through":20,"frozen_ms":21,"image":"i",
      "image_config":{"work_dir":"iw"},"network":"n","image_archives":["a"],"engine_cgroups":["e"],
      "transit":{"name":"t"},"move":{"peer":"p"},"former_move":"fm","move_token":"mt","left_by":"lb",
      "checkpoint":{"name":"cp"},"cache_mount":"cm","view":{"log_dir":"v"},"timeline":[{"time_ms":22}],
      "moments_left_out":23})";
  expect_whole(ok(json::parse(stored)), flattened(ok(daemon::parse_record(stored))));
}

TEST(released, a_pause_of_version_1_keeps_what_it_knew_of_the_jobs_memory) {
  const daemon::Record record =
      ok(daemon::parse_record(R"({"arrival":1,"pause":{"swaps_out":true,"oom_kills_before":7}})"));
  EXPECT(record.scheduling->swaps_out && record.scheduling->oom_kills_before == 7);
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
    expect_whole(progress.at(each->id.str()), flattened(each->record));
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
    if (each->record.has_no_process()) continue;
    const Note note(each->id.str());
    const daemon::Record& stored = each->record;
    const StatusFile status = StatusFile::parse(old.read(text("daemon/status/", stored.attempt.number)));
    EXPECT(status.started && !status.exit_status);
    EXPECT_EQ(status.launched.value_or(StatusFile::Launched{}).pid, stored.attempt.pid);
    const helper::Record record = ok(helper::decode_record(old.read(text("helper/", each->id))));
    EXPECT_EQ(text(record.user, " ", record.cgroup_parent, " ", record.work_dir),
              text("alice ", stored.attempt.cgroup_parent, " ", stored.work_dir));
    EXPECT_EQ(std::optional(record.uid), stored.uid);
    EXPECT_EQ(record.directories.at(0).path, stored.work_dir);
    EXPECT_EQ(record.docker.cgroups, stored.attempt.engine_cgroups);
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
