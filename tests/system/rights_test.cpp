// Who may see and touch a container.
#include "tests/system/harness/node.h"
#include "tests/system/harness/varlink.h"

namespace bobbin::test {
namespace {

TEST(rights, the_service_account_manages_containers) {
  expect_ok(cli({"run", "-d", "--id", "job", "--user", "alice", "--", kProbe, "trap"}, kServiceUser));
  EVENTUALLY_EQ(expect_ok(cli({"logs", "job"}, kServiceUser)), "ready\n");
  EXPECT_EQ(listed_ids(kServiceUser), Words{"job"});
  expect_ok(cli({"kill", "job"}, kServiceUser));
  expect_exit(cli({"wait", "job"}, kServiceUser), 7);
  expect_ok(cli({"rm", "job"}, kServiceUser));
}

TEST(rights, an_ordinary_user_launches_nothing_even_as_herself) {
  daemon_pid();
  for (const char* user : {"alice", "bob"}) {
    expect_refusal(cli({"run", "--user", user, "--", "touch", scratch("ran")}, "alice"), {});
    EXPECT_EQ(Varlink("alice").error_of("Run", run_parameters("job", user, {"touch", scratch("ran")})),
              "io.bobbin.Containers.PermissionDenied");
  }
  EXPECT(!exists(scratch("ran")));
  EXPECT_EQ(listed_ids(), Words{});
}

TEST(rights, an_owner_may_look_at_her_container) {
  const Gate gate;
  start_probe("job", {"gate", gate.path(), "4"});
  EXPECT_EQ(listed_ids("alice"), Words{"job"});
  EXPECT_EQ(Json::parse(expect_ok(cli({"status", "job", "--json"}, "alice")))["state"].text(), "RUNNING");
  EXPECT_EQ(expect_ok(cli({"logs", "job"}, "alice")), "ready\n");
  gate.open();
  expect_exit(cli({"wait", "job"}, "alice"), 4);
}

TEST(rights, an_owner_may_not_manage_her_container) {
  start_probe("job", {"idle"}, {"--opportunistic"});
  for (const char* method : {"Pause", "Resume", "Kill", "Remove"}) {
    EXPECT_EQ(Varlink("alice").error_of(method, id_parameter("job")),
              "io.bobbin.Containers.PermissionDenied");
  }
  EXPECT_EQ(state_of("job"), "RUNNING");
}

TEST(rights, a_stranger_cannot_tell_a_container_from_one_that_does_not_exist) {
  const Words verbs = {"status", "logs", "wait", "pause", "resume", "kill", "rm"};
  constexpr size_t kLookingVerbs = 3;
  daemon_pid();
  Words before;
  for (const std::string& verb : verbs) before.push_back(cli({verb, "job"}, "bob").err);
  start_probe("job", {"trap"}, {"--opportunistic"});
  for (size_t i = 0; i < verbs.size(); ++i) {
    const Outcome outcome = cli({verbs[i], "job"}, "bob");
    expect_refusal(outcome, {i < kLookingVerbs ? "no such container" : "permission denied"});
    EXPECT_EQ(outcome.err, before[i]);
  }
  expect_refusal(cli({"kill", "job", "--signal", "TERM"}, "bob"), {"permission denied"});
  EXPECT_EQ(listed_ids("bob"), Words{});
  EXPECT_EQ(state_of("job"), "RUNNING");
  EXPECT_EQ(stdout_of("job"), "ready\n");
}

TEST(rights, a_stranger_hears_only_of_his_own_containers) {
  daemon_pid();
  const Process events({{"bobbin", "events", "--json"}, "bob"});
  EVENTUALLY(run_as("bob").status == 0 && !events.out().empty());
  expect_ok(run_job({"true"}, {"--id", "private"}));
  expect_ok(cli({"run", "--id", "last", "--user", "bob", "--", "true"}));
  events.wait_for_output("last");
  EXPECT_LACKS(events.out(), "private");
  EXPECT_LACKS(events.out(), "alice");
}

TEST(rights, a_stranger_can_read_nothing_of_a_container_on_disk) {
  start("job", {"/bin/sh", "-c", "echo $KEY | tee file; exec sleep infinity"},
        {"--env", "KEY=alices-secret"});
  EVENTUALLY_EQ(read_file(state_path("work/job/file")), "alices-secret\n");
  EXPECT_EQ(run({{"grep", "-rlsE", "alice|" + std::to_string(uid_of("alice")), state_path("")}, "bob"}).out,
            "");
  for (const char* path : {"work/job/file", "logs/job/stdout", "daemon/state.db"}) {
    EXPECT(exists(state_path(path)));
    expect_exit(run({{"cat", state_path(path)}, "bob"}), 1);
  }
}

TEST(rights, a_log_swapped_for_a_link_shows_nothing_that_its_owner_cannot_read) {
  write_file(scratch("secret"), "roots-secret", 0600);
  write_file(scratch("services"), "services-secret");
  const ChangedMode private_file(scratch("services"), kServiceUser, 0600);
  const std::string logs = state_path("logs/job/");
  start("job", {"/bin/sh", "-c",
                "ln -sf " + scratch("secret") + " " + logs + "stdout && ln -sf " + scratch("services") + " " +
                    logs + "stderr"});
  EXPECT_EQ(exit_status_of("job"), 0);
  for (const char* reader : {"root", kServiceUser, "alice"}) {
    const Outcome outcome = cli({"logs", "job"}, reader);
    EXPECT_LACKS(outcome.out + outcome.err, "s-secret");
  }
}

TEST(rights, an_ordinary_user_can_neither_stop_nor_start_the_daemon) {
  const long daemon = daemon_pid();
  expect_refusal(cli({"daemon", "stop"}, "alice"), {});
  EXPECT(is_alive(daemon));
  stop_daemon();
  expect_refusal(cli({"daemon", "start"}, "alice"), {});
  expect_refusal(cli({"ps"}, "alice"), {"daemon"});
  EXPECT(!daemon_is_running());
}

}  // namespace
}  // namespace bobbin::test
