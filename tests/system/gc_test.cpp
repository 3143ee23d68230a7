// bobbin gc
#include <algorithm>

#include "tests/system/harness/node.h"
#include "tests/system/harness/varlink.h"

namespace bobbin::test {
namespace {

void lose_database() {
  stop_daemon();
  expect_ok(run({{"sh", "-c", "rm " + state_path("daemon/state.db") + "*"}}));
}

// Such as "removed record lost", once for each kind and id.
Words report_of(const Words& options, int status = 0) {
  Words lines;
  for (const Json& each : Json::parse(expect_exit(cli(Words{"gc", "--json"} + options), status)).items()) {
    const std::string line = each["outcome"].text() + " " + each["kind"].text() + " " + each["id"].text();
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
  return sorted(lines);
}

TEST(gc, finds_nothing_on_a_node_that_is_in_order) {
  start("runs", {"sleep", "1000"});
  start("done", {"touch", "result"});
  exit_status_of("done");
  make_directory(state_path("work/operators-own"));
  EXPECT_EQ(expect_ok(cli({"gc"})), "nothing is left over\n");
  EXPECT(exists(state_path("work/done/result")));
  expect_ok(run({{"rmdir", state_path("work/operators-own")}}));
  expect_refusal(cli({"gc"}, kServiceUser), {"sudo bobbin gc"});
}

TEST(gc, removes_what_a_lost_database_has_left_but_ends_no_job) {
  const Gate gate;
  start("lost", {"sh", "-c", "mkdir -m 0 locked; exec flock -s " + gate.path() + " true"});
  start("service", {}, {"--service"});
  expect_ok(cli({"child", "start", "service", "--", "sleep", "1000"}));
  lose_database();
  gate.open();
  EVENTUALLY(processes_in(cgroup_of("lost")).empty());
  const Words kept = {"kept cgroup service", "kept directory service", "kept record service"};
  EXPECT_EQ(report_of({"--dry-run", "--force"}),
            Words{"found cgroup lost", "found directory lost", "found record lost"} + kept);
  EXPECT(exists(state_path("work/lost/locked")) && exists(cgroup_of("lost")));
  EXPECT_EQ(report_of({"--force"}),
            kept + Words{"removed cgroup lost", "removed directory lost", "removed record lost"});
  expect_ok(run_job({"true"}, {"--id", "lost"}));

  const std::string advice = expect_ok(cli({"gc"}));
  expect_ok(run({{"sh", "-c", split(advice, '`').at(1)}}));
  EVENTUALLY_EQ(field(read_file(cgroup_of("service") + "/cgroup.events"), "populated"), "0");
  EXPECT_EQ(report_of({"--force"}),
            (Words{"removed cgroup service", "removed directory service", "removed record service"}));
}

TEST(gc, a_checkpoint_outlasts_the_loss_of_its_record) {
  stop_daemon();
  const std::string checkpoints = state_path("daemon/checkpoints");
  expect_ok(run({{"sh", "-c",
                  "rm -f " + state_path("daemon/state.db*") + "; mkdir -p " + checkpoints +
                      "; echo memory >" + checkpoints + "/lost"},
                 kServiceUser}));
  daemon_pid();
  stop_daemon();
  write_file(checkpoints + "/half-written", "");
  daemon_pid();
  EXPECT_EQ(list_directory(checkpoints), Words{"lost", "lost.keep"});
  expect_ok(run({{"rm", "-r", checkpoints}}));
}

TEST(gc, deletes_only_as_a_permitted_user_and_says_what_is_left) {
  start("job", {"ln", "-s", scratch("precious"), "link"});
  exit_status_of("job");
  make_directory(scratch("precious"), "alice");
  write_file(scratch("precious/file"), "kept");
  lose_database();
  EXPECT_CONTAINS(expect_ok(cli({"gc"})), "work/job: it holds files: --force deletes them");
  EXPECT(exists(state_path("work/job/link")));
  const std::string plain = read_file(kConfig);
  configure("banned.users=alice");
  EXPECT_CONTAINS(expect_exit(cli({"gc", "--force"}), 1), "banned");
  replace_config(plain);
  EXPECT_EQ(report_of({}), Words{"removed directory "});
  EXPECT_EQ(read_file(scratch("precious/file")), "kept");
}

TEST(gc, the_daemon_collects_nothing_that_is_in_use_or_not_its_own) {
  start("job", {"sleep", "1000"});
  make_directory(scratch("other"), kServiceUser);
  Varlink daemon;
  const char* collect = "io.bobbin.Diagnostics.Collect";
  auto directory = [](const std::string& path) {
    return R"({"kind":"directory","users":["alice"],"name":)" + Json::literal(path) + "}";
  };
  EXPECT(!daemon.call(collect, directory(state_path("work/job")))["left_over"].flag());
  EXPECT(!daemon.call(collect, R"({"kind":"record","name":"job"})")["left_over"].flag());
  for (const std::string& path :
       {scratch("other"), state_path("work/.."), state_path("work/"), state_path("work/job/x")})
    EXPECT_CONTAINS(daemon.error_of(collect, directory(path)), "Failed");
  EXPECT_CONTAINS(Varlink("alice").error_of(collect, directory(state_path("work/x"))), "PermissionDenied");
  EXPECT(exists(scratch("other")) && exists(state_path("work/job")));
}

}  // namespace
}  // namespace bobbin::test
