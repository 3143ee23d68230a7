// `bobbin setup`, and the faults of installation that a launch must name as `bobbin doctor` does.

#include "tests/system/harness/node.h"

namespace bobbin::test {
namespace {

std::string config_directory() { return std::string(kPrefix) + "/etc/hadoop"; }

// Owner and mode of all that `setup` looks after.
std::string modes() {
  std::string text;
  for (const std::string& path :
       Words{kConfig, config_directory(), kHelper, state_path(""), state_path("run"), state_path("daemon"),
             state_path("helper"), state_path("work"), state_path("logs")}) {
    text += path + " " + owner_and_mode(path) + "\n";
  }
  return text;
}

void remove_state() {
  stop_daemon();
  expect_ok(run({{"rm", "-r", "--one-file-system", state_path("")}}));
}

// The doctor's report, which must be of a failure.
std::string diagnosis() {
  const Outcome outcome = cli({"doctor"});
  const Note note(outcome.out + outcome.err);
  EXPECT_NE(outcome.status, 0);
  return outcome.out + outcome.err;
}

// A command in the report that has `path` among its words.
void expect_advice(const std::string& report, const std::string& command, const std::string& path) {
  for (const std::string& line : split(report)) {
    for (const std::string& piece : split(line, '`')) {
      const size_t at = piece.find(command + " ");
      if (at != std::string::npos && contains(piece.substr(at) + " ", path + " ")) return;
    }
  }
  fail("expected advice to " + command + " " + path + " in " + quote(report));
}

void remount(const std::string& directory, const std::string& option) {
  stop_daemon();
  use_private_mounts();
  expect_ok(run({{"mount", "--bind", directory, directory}}));
  expect_ok(run({{"mount", "-o", "remount,bind," + option, directory}}));
}

TEST(setup, only_root_and_the_service_group_may_run_the_helper) {
  const struct stat helper = stat_of(kHelper);
  EXPECT_EQ(helper.st_uid, 0);
  EXPECT_EQ(helper.st_gid, gid_of(kServiceUser));
  EXPECT_EQ(helper.st_mode & (S_ISUID | S_IWGRP | S_IRWXO), S_ISUID);
  EXPECT_EQ(expect_ok(run({{"find", kPrefix, "-type", "f", "-perm", "/6000"}})), kHelper + std::string("\n"));
}

TEST(setup, a_second_run_changes_nothing_and_disturbs_no_job) {
  start_probe("job", {"idle"});
  const auto everything = [] {
    return modes() + read_file(kConfig) + read_file("/etc/passwd") + read_file("/etc/group");
  };
  const std::string before = everything();
  EXPECT(!Json::parse(expect_ok(cli({"setup", "--json"})))["changed"].flag());
  EXPECT_EQ(everything(), before);
  EXPECT_EQ(state_of("job"), "RUNNING");
  expect_ok(run_job({"true"}));
}

TEST(setup, keeps_every_line_of_an_existing_configuration_in_order) {
  const Words lines = {"# Managed by hand",
                       "banned.users = bob  # since May",
                       "  feature.tc.enabled=0",
                       "[bobbin]",
                       "cgroup.parent=" + cgroup_parent(),
                       "[docker]",
                       "  module.enabled=false",
                       "unknown.key=1"};
  std::string text;
  for (const std::string& line : lines) text += (text.empty() ? "" : "\n") + line;  // No newline at the end.
  replace_config(text);
  expect_ok(cli({"setup"}));
  size_t kept = 0;
  for (const std::string& line : split(read_file(kConfig)))
    kept += kept < lines.size() && line == lines[kept] ? 1 : 0;
  const Note note(read_file(kConfig));
  EXPECT_EQ(kept, lines.size());
  expect_ok(run_as("alice"));
  expect_refusal(run_as("bob"), {"banned.users"});
}

TEST(setup, mends_modes_that_were_changed) {
  const std::string before = modes();
  const ChangedMode work(state_path("work"), "alice", 0777);
  const ChangedMode helper(kHelper, "root", 0755);
  const ChangedMode records(state_path("helper"), kServiceUser, 0777);
  EXPECT(Json::parse(expect_ok(cli({"setup", "--json"})))["changed"].flag());
  EXPECT_EQ(modes(), before);
}

TEST(setup, does_not_adopt_a_configuration_that_someone_else_could_have_written) {
  const ChangedMode config(kConfig, "alice", 0644);
  expect_refusal(cli({"setup"}), {kConfig, "chown"});
  EXPECT_EQ(stat_of(kConfig).st_uid, uid_of("alice"));
}

TEST(setup, modes_are_the_same_under_a_umask_of_077) {
  const auto job_modes = [](const std::string& id, mode_t mask) {
    stop_daemon();
    const Words command = {"/bin/sh", "-c",
                           "umask; stat -c '%a %U %G' . " + state_path("logs/" + id) + " " +
                               state_path("logs/" + id + "/stdout")};
    expect_ok(run({job(command, {"-d", "--id", id}).arguments, kServiceUser, [=] { umask(mask); }}));
    expect_ok(cli({"wait", id}, "alice"));
    std::string text = stdout_of(id);
    expect_ok(cli({"rm", id}));
    return text;
  };
  const std::string before = modes() + job_modes("usual", 022);
  remove_state();
  expect_ok(run({{"bobbin", "setup"}, "root", [] { umask(077); }}));
  EXPECT_EQ(modes() + job_modes("strict", 077), before);
}

TEST(setup, makes_a_service_account_that_is_missing) {
  const std::string config = read_file(kConfig);
  expect_ok(run({{"tar", "-cf", scratch("accounts"), "-C", "/etc", "passwd", "group", "shadow", "gshadow"}}));
  remove_state();
  write_file(kConfig, "[bobbin]\ncgroup.parent=" + cgroup_parent() + ".other\n");
  const Outcome setup = cli({"setup", "--service-user", "bobbin-other"});
  const Outcome uid = run({{"id", "-u", "bobbin-other"}});
  const Outcome launch =
      uid.status == 0 ? cli({"run", "--user", "alice", "--", "true"}, "bobbin-other") : uid;
  remove_state();
  expect_ok(run({{"tar", "-xf", scratch("accounts"), "-C", "/etc"}}));
  write_file(kConfig, config);
  expect_ok(cli({"setup"}));
  expect_ok(setup);
  expect_ok(launch);
  EXPECT_LE(std::stol(uid.out), 999);
}

TEST(setup, refuses_root_as_the_service_account) {
  stop_daemon();
  const std::string before = modes() + read_file(kConfig);
  expect_refusal(cli({"setup", "--service-user", "root"}), {"root"});
  EXPECT_EQ(modes() + read_file(kConfig), before);
}

TEST(setup, needs_root) { expect_refusal(cli({"setup"}, kServiceUser), {"root"}); }

TEST(broken_install, every_path_to_the_configuration_that_is_not_roots_alone_is_listed) {
  stop_daemon();
  const ChangedMode file(kConfig, "alice", 0644);
  const ChangedMode directory(config_directory(), "root", 0777);
  const ChangedMode above(std::string(kPrefix) + "/etc", kServiceUser, 0755);
  const Outcome launch = run_job({"touch", scratch("ran")});
  expect_refusal(launch, {});
  EXPECT(!exists(scratch("ran")));
  for (const std::string& report : {diagnosis(), launch.err}) {
    expect_advice(report, "chown", kConfig);
    expect_advice(report, "chmod", config_directory());
    expect_advice(report, "chown", std::string(kPrefix) + "/etc");
  }
  const Outcome json = cli({"doctor", "--json"});
  EXPECT_NE(json.status, 0);
  EXPECT_CONTAINS(Json::parse(json.out).dump(), "chown");
}

TEST(broken_install, the_path_where_the_configuration_should_be_is_named) {
  stop_daemon();
  use_private_mounts();
  expect_ok(run({{"mount", "-t", "tmpfs", "-o", "mode=755", "none", config_directory()}}));
  EXPECT_CONTAINS(diagnosis(), kConfig);
  expect_refusal(run_job({"true"}), {kConfig});
}

TEST(broken_install, a_helper_that_is_not_setuid_is_named) {
  stop_daemon();
  const ChangedMode helper(kHelper, "root", 0750);
  EXPECT_CONTAINS(diagnosis(), kHelper);
  expect_refusal(run_job({"true"}), {kHelper, "setuid"});
}

TEST(broken_install, a_nosuid_mount_under_the_helper_is_named) {
  const std::string mount = std::string(kPrefix) + "/libexec";
  remount(mount, "nosuid");
  expect_advice(diagnosis(), "mount", mount);
  EXPECT_CONTAINS(diagnosis(), "nosuid");
  expect_refusal(run_job({"true"}), {mount, "nosuid"});
}

TEST(broken_install, a_missing_cgroup2_mount_is_named) {
  stop_daemon();
  use_private_mounts();
  expect_ok(run({{"umount", "--lazy", unified_mount()}}));
  EXPECT_CONTAINS(diagnosis(), "cgroup2");
  expect_refusal(run_job({"true"}), {"cgroup2"});
}

}  // namespace
}  // namespace bobbin::test
