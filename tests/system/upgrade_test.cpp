// Upgrade, rollback and commit.
#include <unistd.h>

#include <csignal>
#include <random>

#include "tests/system/harness/nodemanager.h"
#include "tests/system/harness/resources.h"
#include "tests/system/harness/scheduling.h"

namespace bobbin::test {
namespace {

// Says which command it is, and what its two resources hold.
Words service(const std::string& name) {
  return {"sh", "-c", "trap 'echo bye; exit 0' TERM; echo " + name + " $(cat a lib/b); sleep 1000 & wait"};
}

Words version(const std::string& number) {
  return {"a=" + source_file("a" + number, "a" + number), "lib/b=" + source_file("b" + number, "b" + number)};
}

std::string last_line() { return (Words{""} + split(stdout_of("job"))).back(); }

void start_service(const Words& options = {}) {
  const Words first = version("1");
  start("job", service("old"), options + Words{"--resource", first[0], "--resource", first[1]});
  EVENTUALLY_EQ(last_line(), "old a1b1");
}

Outcome upgrade(const Words& command, const Words& options = {}) {
  return cli(Words{"upgrade", "job"} + options + Words{"--"} + command);
}

TEST(upgrade, swaps_links_and_command_and_keeps_everything_else) {
  for (const char* level : {"hadoop", "standard", "movable"}) {
    const Note note(level);
    start_service({"--isolation", level, "--memory", "64M"});
    Process waiter({{"bobbin", "wait", "job"}});
    write_file(in_work_dir("job", "data"), "kept");
    expect_ok(localize("job", version("2")));
    const Json after = Json::parse(expect_ok(upgrade(service("new"), {"--json"})));
    EXPECT(after["state"].text() == "RUNNING" && after["starts"].number() == 2 &&
           after["can_roll_back"].flag());
    EXPECT_EQ(after["command"].items()[2].text(), service("new")[2]);
    EVENTUALLY_EQ(stdout_of("job"), "old a1b1\nbye\nnew a2b2\n");
    EXPECT_EQ(read_file(in_work_dir("job", "data")), "kept");
    EXPECT_EQ(
        read_file(cgroup_of("job", "memory") + (is_hybrid() ? "/memory.limit_in_bytes" : "/memory.max")),
        "67108864\n");
    EXPECT(!resource_of("job", "a")["staged"].flag());
    expect_ok(cli({"rollback", "job"}));
    EVENTUALLY_EQ(last_line(), "old a1b1");
    EXPECT_EQ(resource_of("job", "a")["url"].text(), scratch("a1"));
    expect_ok(cli({"rm", "-f", "job"}));
    expect_exit(waiter.finish(), 137);
  }
}

TEST(upgrade, with_no_command_starts_the_same_one_and_a_commit_makes_it_final) {
  start_service();
  expect_refusal(cli({"rollback", "job"}), {"no upgrade"});
  for (const std::string number : {"2", "3"}) {
    expect_ok(cli(Words{"localize", "job"} + version(number)));
    expect_ok(cli({"upgrade", "job"}));
    EVENTUALLY_EQ(last_line(), "old a" + number + "b" + number);
  }
  expect_ok(cli({"rollback", "job"}));
  EVENTUALLY_EQ(last_line(), "old a2b2");
  expect_ok(upgrade(service("new")));
  expect_ok(cli({"commit", "job"}));
  for (const char* verb : {"rollback", "commit"}) expect_refusal(cli({verb, "job"}), {"no upgrade"});
  EVENTUALLY_EQ(last_line(), "new a2b2");
}

TEST(upgrade, a_version_that_cannot_start_is_rolled_back) {
  start_service();
  expect_ok(localize("job", version("2")));
  expect_refusal(upgrade({"./missing"}), {"rolled back", "could not start", "No such file"});
  EVENTUALLY_EQ(stdout_of("job"), "old a1b1\nbye\nold a1b1\n");
  EXPECT_EQ(state_of("job"), "RUNNING");
}

TEST(upgrade, a_version_that_fails_on_probation_is_rolled_back) {
  start_service();
  expect_ok(localize("job", version("2")));
  expect_refusal(upgrade({"sh", "-c", "exit 3"}, {"--wait"}), {"rolled back", "status 3"});
  EVENTUALLY_EQ(stdout_of("job"), "old a1b1\nbye\nold a1b1\n");
  EXPECT_CONTAINS(status_of("job")["diagnostics"].text(), "rolled back");
  EXPECT(!status_of("job")["can_roll_back"].flag());
}

TEST(upgrade, the_rollback_needs_neither_a_client_nor_a_living_daemon) {
  start_service();
  const Gate gate;
  expect_ok(upgrade({"flock", "-s", gate.path(), "false"}));
  kill_and_wait(daemon_pid());
  gate.open();
  EVENTUALLY_EQ(read_file(state_path("logs/job/stdout")), "old a1b1\nbye\nold a1b1\n");
}

TEST(upgrade, an_end_that_is_no_early_failure_is_the_containers_end) {
  const auto ends = [](const Words& options, const std::string& code, const Words& then, int status) {
    const Gate gate;
    start_service();
    expect_ok(upgrade({"flock", "-s", gate.path(), "sh", "-c", "exit " + code}, options));
    if (!then.empty()) expect_ok(cli(then));
    gate.open();
    EXPECT_EQ(exit_status_of("job"), status);
    expect_ok(cli({"rm", "job"}));
  };
  ends({}, "0", {}, 0);
  ends({"--probation", "50ms", "--wait"}, "3", {}, 3);
  ends({}, "3", {"commit", "job"}, 3);
  ends({}, "3", {"kill", "job"}, 143);
  ends({}, "3", {"kill", "job", "--signal", "TERM"}, 143);
}

TEST(upgrade, a_file_that_the_job_made_is_moved_aside_and_comes_back) {
  start_service();
  expect_ok(run(
      {{"sh", "-ec", "cd " + in_work_dir("job", "") + "; sed -i s/1/-edited/ a; mkdir own; touch own/file"},
       "alice"}));
  expect_ok(localize("job", version("2") + Words{"own=" + scratch("a2")}));
  expect_ok(cli({"upgrade", "job"}));
  EVENTUALLY_EQ(last_line(), "old a2b2");
  EXPECT_EQ(list_directory(in_work_dir("job", "")),
            Words{"a", "a.before-upgrade-3", "lib", "own", "own.before-upgrade-5"});
  expect_ok(cli({"rollback", "job"}));
  EVENTUALLY_EQ(last_line(), "old a-editedb1");
  EXPECT_EQ(list_directory(in_work_dir("job", "")), Words{"a", "lib", "own"});
  EXPECT(exists(in_work_dir("job", "own/file")));
}

TEST(upgrade, a_link_that_the_job_made_comes_back_too) {
  start_service();
  expect_ok(
      run({{"sh", "-ec", "cd " + in_work_dir("job", "") + "; ln -sfn lib/b a; ln -s lib current"}, "alice"}));
  expect_ok(localize("job", version("2") + Words{"current=" + scratch("a2")}));
  expect_refusal(upgrade({"./missing"}), {"rolled back"});
  EXPECT_EQ(read_link(in_work_dir("job", "a")) + " " + read_link(in_work_dir("job", "current")), "lib/b lib");
  EXPECT_EQ(list_directory(in_work_dir("job", "")), Words{"a", "current", "lib"});
}

TEST(upgrade, half_a_version_is_refused_however_long_ago_the_rest_failed) {
  start_service();
  for (const char* failing : {"new=", "lib/b="}) {
    expect_exit(localize("job", {version("2")[0], failing + scratch("missing")}), 125);
    expect_refusal(cli({"upgrade", "job"}), {"nothing was changed", "--force"});
  }
  EXPECT_CONTAINS(cli({"upgrade", "job", "--force"}).err, "'lib/b' is as it was");
  EVENTUALLY_EQ(last_line(), "old a2b1");
  expect_ok(cli({"upgrade", "job"}));
}

TEST(upgrade, one_that_is_repeated_keeps_the_version_before) {
  start_service();
  expect_ok(localize("job", version("2")));
  for (int round = 0; round < 2; ++round) expect_ok(upgrade(service("new")));
  expect_ok(cli({"rollback", "job"}));
  EVENTUALLY_EQ(last_line(), "old a1b1");
}

HOST_TEST(upgrade, a_pause_stops_the_probations_clock) {
  start_service({"--opportunistic"});
  const Gate gate;
  expect_ok(upgrade({"flock", "-s", gate.path(), "false"}, {"--probation", "3s"}));
  expect_ok(cli({"pause", "job"}));
  sleep(3);  // the time itself is the subject
  gate.open();
  expect_ok(cli({"resume", "job"}));
  EVENTUALLY_EQ(stdout_of("job"), "old a1b1\nbye\nold a1b1\n");
}

TEST(upgrade, what_a_failed_rollback_left_linked_is_not_evicted) {
  start_service();
  expect_ok(localize("job", version("2")));
  expect_ok(cli({"upgrade", "job"}));
  const ChangedMode locked(in_work_dir("job", "lib"), "alice", 0500);
  expect_refusal(cli({"rollback", "job"}), {"not every link was restored"});
  expect_ok(cli({"cache", "prune"}));
  EXPECT_EQ(read_file(in_work_dir("job", "a")) + read_file(in_work_dir("job", "lib/b")), "a1b2");
}

TEST(upgrade, a_swap_that_fails_halfway_is_undone) {
  start_service();
  expect_ok(localize("job", version("2")));
  const ChangedMode locked(in_work_dir("job", "lib"), "alice", 0500);
  expect_refusal(cli({"upgrade", "job"}), {"rolled back", "'lib/b'", "Permission denied"});
  EVENTUALLY_EQ(stdout_of("job"), "old a1b1\nbye\nold a1b1\n");
}

TEST(upgrade, waits_for_pending_resources_and_changes_nothing_if_one_fails) {
  WebServer web;
  const Gate gate;
  web.handle("/b", [&](const Exchange& asked) {
    run({{"flock", "-s", gate.path(), "true"}}), asked.answer(404, "");
  });
  start_service();
  expect_ok(cli({"localize", "job", version("2")[0], "lib/b=" + web.url("/b")}));
  Process upgrading({{"bobbin", "upgrade", "job"}});
  EVENTUALLY(contains(run({{"ls", "-l", proc(upgrading.pid(), "fd")}}).out, "socket:") &&
             proc_status(upgrading.pid(), "State")[0] == 'S');
  EXPECT_EQ(state_of("job"), "RUNNING");
  gate.open();
  expect_refusal(upgrading.finish(), {"nothing was changed", "404"});
  EXPECT_EQ(stdout_of("job"), "old a1b1\n");
}

TEST(upgrade, keeps_its_room_and_ends_a_job_that_ignores_term) {
  configure_bobbin("capacity.cpus=1\nkill.grace.ms=200");
  start_probe("job", {"trap", "stubborn"}, guaranteed("1"));
  submit("next", guaranteed("1"));
  expect_ok(upgrade({"sleep", "1000"}));
  EXPECT_EQ(states(), "job:RUNNING next:QUEUED");
}

TEST(upgrade, a_kill_or_a_pause_during_one_is_honoured) {
  configure_bobbin("kill.grace.ms=600000");
  for (const std::string verb : {"kill", "pause"}) {
    start_probe(verb, {"trap", "stubborn"}, {"--opportunistic"});
    const long old = processes_in(cgroup_of(verb)).front();
    Process upgrading({{"bobbin", "upgrade", verb, "--", "sleep", "1000"}});
    EVENTUALLY(contains(stdout_of(verb), "caught 15"));
    EXPECT_EQ(state_of(verb), "REINITIALIZING");
    expect_refusal(cli({"upgrade", verb}), {"REINITIALIZING"});
    if (verb == "kill") {
      expect_ok(cli({"kill", verb, "--signal", "KILL"}));
      expect_refusal(upgrading.finish(), {"ended"});
      continue;
    }
    Process pausing({{"bobbin", "pause", verb}});
    EVENTUALLY(status_of(verb).has("paused_by"));
    kill_and_wait(old);
    expect_ok(pausing.finish());
    expect_ok(upgrading.finish());
    EXPECT(is_frozen(verb) && status_of(verb)["starts"].number() == 2);
    expect_refusal(cli({"upgrade", verb}), {"PAUSED", "resume it first"});
  }
}

TEST(upgrade, is_refused_for_a_foreground_job_and_for_a_nodemanagers) {
  const Process client(job({kProbe, "idle"}, {"--id", "job"}));
  client.wait_for_output("ready\n");
  expect_refusal(cli({"upgrade", "job"}), {"foreground", "run -d"});
  const YarnContainer container(std::string("exec ") + kProbe + " idle");
  const Process launch(container.launch());
  launch.wait_for_output("ready\n");
  for (const char* verb : {"upgrade", "rollback", "commit"})
    expect_refusal(cli({verb, container.id}), {"NodeManager", "reInitializeContainer"});
  const std::string link = status_of(container.id)["work_dir"].text() + "/lib/a b";
  for (const char* target : {"/first", "/second"})
    expect_ok(cli({"link", "--nodemanager", container.id, "lib/a b", target}, kServiceUser));
  EXPECT_EQ(read_link(link), "/first");
  expect_refusal(cli({"link", "--nodemanager", container.id, "../x", "/x"}, kServiceUser), {"leads outside"});
}

// Every start sees one version whole, and each request starts exactly one.
void strike_during_upgrades(unsigned seed, int rounds) {
  const Note note("seed " + std::to_string(seed));
  std::mt19937 random(seed);
  start_service();
  Words expected = {"old a1b1"};
  std::string present = expected.back();
  for (int round = 2; round < rounds + 2; ++round) {
    const std::string number = std::to_string(round);
    const auto strike_during = [&](const Words& arguments) {
      const std::array victims = {daemon_pid(), helper_pid()};
      Process client({Words{"bobbin"} + arguments});
      usleep((random() % 12'000) * (in_vm() ? 30 : 1));
      const size_t choice = random() % 3;
      for (size_t index = 0; index < 2; ++index) {
        if (choice != index) kill(static_cast<pid_t>(victims.at(index)), SIGKILL);
      }
      expect_ok(client.finish());
    };
    strike_during(Words{"localize", "job", "--wait"} + version(number));
    strike_during(Words{"upgrade", "job", "--"} + service(number));
    expected.push_back(number + " a" + number + "b" + number);
    EVENTUALLY_EQ(last_line(), expected.back());
    if (random() % 2 == 0) expected.push_back(present), strike_during({"rollback", "job"});
    EVENTUALLY_EQ(last_line(), present = expected.back());
  }
  Words seen = split(stdout_of("job"));
  std::erase(seen, "bye");
  EXPECT_EQ(seen, expected);
}

TEST(upgrade, is_all_or_nothing_whenever_the_daemon_or_the_helper_is_killed) {
  strike_during_upgrades(1, in_vm() ? 2 : 25);
}
SOAK_TEST(upgrade, survives_a_thousand_kills) { strike_during_upgrades(2, 400); }

TEST(upgrade, a_rollback_takes_away_the_names_that_the_former_version_started_without) {
  const std::string file = source_file("x", "x");
  start_with("job", {"lib/app-1.jar=" + file});
  expect_ok(localize("job", {"lib/app-2.jar=" + file}));
  expect_ok(cli({"upgrade", "job"}));
  expect_ok(localize("job", {"lib/extra.jar=" + file}));
  EXPECT_EQ(list_directory(in_work_dir("job", "lib")).size(), 3);
  expect_ok(cli({"rollback", "job"}));
  EXPECT_EQ(list_directory(in_work_dir("job", "lib")), Words{"app-1.jar"});
}

}  // namespace
}  // namespace bobbin::test
