// container-executor's work in a user's files: delete, list and sync sysfs.
#include <unistd.h>

#include <csignal>

#include "tests/system/harness/nodemanager.h"

namespace bobbin::test {
namespace {

// Runs a script of alice's in her application's cache.
void as_alice(const std::string& script) {
  expect_ok(run(localizer({"/bin/bash", "-ec", "rm localizer.tokens; " + script})));
}

Outcome delete_path(const std::string& path, const Words& bases = {}) {
  return command_for_alice(Words{"3", path} + bases);
}

TEST(executor_delete, takes_a_tree_a_file_or_a_path_beneath_each_base_and_a_missing_one_is_success) {
  as_alice("mkdir -p tree/a both/b " + application_cache(2) + "/both; touch tree/a/x file kept");
  for (const char* name : {"/tree/", "/file", "/missing", "/missing/deeper"})
    expect_ok(delete_path(application_cache() + name));
  expect_ok(delete_path("both", {application_cache(1), scratch("no-such-base"), application_cache(2)}));
  EXPECT_EQ(list_directory(application_cache(1)), Words{"kept"});
  EXPECT_EQ(list_directory(application_cache(2)), Words{});
}

TEST(executor_delete, with_an_empty_path_each_base_goes_whoever_owns_the_directory_above) {
  const std::string logs = log_root(1) + "/" + kApplication;
  as_alice("mkdir -p own/a; touch own/a/x file kept " + logs + "/" + yarn_id() + "/stdout");
  expect_ok(delete_path("", {logs, log_root(2) + "/" + kApplication, application_cache() + "/own",
                             application_cache() + "/file", scratch("missing")}));
  EXPECT_EQ(list_directory(log_root(1)) + list_directory(log_root(2)), Words{});
  EXPECT_EQ(list_directory(application_cache()), Words{"kept"});
}

TEST(executor_delete, opens_locked_directories_at_any_depth_and_follows_no_link) {
  const std::string outside = application_cache(2);
  as_alice("touch " + outside + "/precious; ln -s " + outside + " link; mkdir tree; cd tree; " + kProbe +
           " maze " + outside + " 600");
  expect_ok(delete_path(application_cache() + "/tree"));
  expect_ok(delete_path("", {application_cache() + "/link"}));
  EXPECT_EQ(list_directory(application_cache()), Words{});
  EXPECT_EQ(list_directory(outside), Words{"precious"});
}

TEST(executor_delete, two_at_once_both_succeed) {
  as_alice("mkdir -p tree/{1..30}/{1..10}; touch tree/{1..30}/{1..10}/{1..5}");
  const Command command = executor({"alice", "alice", "3", application_cache() + "/tree"});
  Process first(command);
  Process second(command);
  expect_ok(first.finish());
  expect_ok(second.finish());
  EXPECT_EQ(list_directory(application_cache()), Words{});
}

TEST(executor_delete, has_only_the_users_rights) {
  const std::string bobs = scratch("bobs");
  make_directory(bobs, "bob");
  write_file(bobs + "/file", "");
  const std::string nodemanagers = write_private("file", "");
  expect_failure(delete_path(bobs + "/file"), 255, {bobs, "Permission denied"});
  expect_failure(delete_path("", {bobs}), 255, {bobs});
  expect_failure(delete_path("", {nodemanagers}), 255, {nodemanagers});
  expect_failure(run(executor({"root", "alice", "3", bobs})), 255, {"root"});
  EXPECT(exists(bobs + "/file") && exists(nodemanagers));
}

TEST(executor_delete, a_relative_path_with_no_base_deletes_nothing) {
  as_alice("touch link");
  Command command = executor({"alice", "alice", "3", "link"});
  command.prepare = [cache = application_cache()] { must(chdir(cache.c_str()), "chdir"); };
  expect_ok(run(command));
  expect_ok(delete_path(application_cache().substr(1) + "/link"));
  EXPECT(exists(application_cache() + "/link"));
}

// Stopped, the helper cannot answer. The call then has to be made again to a new daemon and a new helper.
TEST(executor_delete, finishes_although_the_daemon_and_the_helper_die_during_the_call) {
  as_alice("mkdir tree; touch tree/x");
  const long helper = helper_pid();
  const long daemon = daemon_pid();
  const size_t idle = list_directory(proc(daemon, "fd")).size();
  kill(static_cast<pid_t>(helper), SIGSTOP);
  Process call(executor({"alice", "alice", "3", application_cache() + "/tree"}));
  EVENTUALLY(list_directory(proc(daemon, "fd")).size() > idle + 1);
  kill_and_wait(daemon);
  kill_and_wait(helper);
  expect_ok(call.finish());
  EXPECT_EQ(list_directory(application_cache()), Words{});
}

Words names_in(const std::string& listing) {
  Words names = split(listing);
  EXPECT_EQ(std::erase_if(names, [](const std::string& line) { return line.starts_with("main :"); }), 1);
  return sorted(names);
}

TEST(executor_list, prints_the_names_that_only_the_user_can_read) {
  as_alice("mkdir -m 700 jars empty; touch jars/{a.jar,'b c',.hidden}");
  EXPECT_EQ(names_in(expect_ok(command_for_alice({"5", application_cache() + "/jars"}))),
            Words{".hidden", "a.jar", "b c"});
  EXPECT_EQ(names_in(expect_ok(command_for_alice({"5", application_cache() + "/empty"}))), Words{});
  expect_failure(command_for_alice({"5", application_cache() + "/missing"}), 255, {"/missing"});
  expect_failure(run(executor({"bob", "bob", "5", application_cache() + "/jars"})), 255,
                 {"Permission denied"});
}

TEST(executor_sysfs, replaces_the_services_description_in_its_localized_directory) {
  const Words sync = {"6", kApplication, local_dirs()};
  expect_failure(command_for_alice(sync), 32, {"feature.yarn.sysfs.enabled"});
  configure("feature.yarn.sysfs.enabled=1");
  expect_failure(command_for_alice(sync), 5, {"app.json"});
  const std::string source = std::string(kApplication) + "/sysfs";
  expect_ok(run({{"mkdir", "-p", local_dir() + "/nmPrivate/" + source}, kServiceUser}));
  write_private(source + "/app.json", R"({"state":"STABLE"})");
  expect_failure(command_for_alice(sync), 255, {"sysfs.tar/sysfs"});
  const std::string sysfs = application_cache(2) + "/filecache/11/sysfs.tar/sysfs";
  as_alice("mkdir -p " + sysfs + "; echo old >" + sysfs + "/app.json; chmod 500 " + sysfs + "/app.json");
  expect_ok(command_for_alice(sync));
  EXPECT_EQ(read_file(sysfs + "/app.json"), R"({"state":"STABLE"})");
  EXPECT_EQ(list_directory(sysfs), Words{"app.json"});
  EXPECT_EQ(owner_and_mode(sysfs + "/app.json"),
            std::to_string(uid_of("alice")) + ":" + std::to_string(gid_of(kServiceUser)) + " 750");
}

}  // namespace
}  // namespace bobbin::test
