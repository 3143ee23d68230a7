// Whom a job may run as, and how the configuration that says so is read.
#include "tests/system/harness/node.h"

namespace bobbin::test {
namespace {

void expect_refused(const std::string& user, const Words& mentions) {
  expect_refusal(run_as(user, {"touch", scratch("ran")}), mentions);
  EXPECT(!exists(scratch("ran")));
}

// The node's own settings without any about users, whatever `setup` wrote.
std::string bare_config() {
  std::string text;
  for (const std::string& line : split(read_file(kConfig))) {
    if (!contains(line, "banned.users") && !contains(line, "min.user.id") &&
        !contains(line, "allowed.system")) {
      text += line + "\n";
    }
  }
  return text;
}

TEST(users, root_is_refused_whatever_the_configuration_says) {
  expect_refused("root", {"root"});
  add_user("toor", 0);
  configure("min.user.id=0\nallowed.system.users=root,toor\nbanned.users=nobody");
  expect_refused("root", {"root"});
  expect_refused("toor", {"toor"});
  expect_refused("0", {});
}

TEST(users, an_unknown_user_is_named) {
  expect_refused("no-such-user", {"no-such-user"});
  for (const std::string& user : Words{"", "../alice", "alice\n", "alice:x", std::string(5000, 'a')})
    expect_refused(user, {});
}

TEST(users, a_uid_below_the_minimum_is_refused) {
  const std::string bobs = std::to_string(uid_of("bob"));
  EXPECT_LE(uid_of("alice") + 1, uid_of("bob"));
  configure("min.user.id=" + bobs);
  expect_refused("alice", {"alice", "min.user.id", bobs});
  expect_ok(run_as("bob"));
}

TEST(users, a_system_user_is_refused_unless_it_is_allowed) {
  add_user("batch", 777);
  replace_config(bare_config());
  expect_refused("batch", {"batch", "min.user.id"});
  configure("allowed.system.users=other, batch");
  expect_ok(run_as("batch"));
}

TEST(users, a_ban_beats_an_allowance) {
  configure("allowed.system.users=alice\nbanned.users=alice");
  expect_refused("alice", {"alice", "banned.users"});
  expect_ok(run_as("bob"));
}

TEST(users, hadoops_default_bans_apply_and_say_that_they_are_defaults) {
  uid_t uid = 42000;
  for (const char* user : {"yarn", "mapred", "hdfs"}) add_user(user, ++uid);
  replace_config("min.user.id=1\n" + bare_config());
  for (const char* user : {"yarn", "mapred", "hdfs", "bin"})
    expect_refused(user, {user, "banned.users", "default"});
  configure("banned.users=bob");
  expect_ok(run_as("hdfs"));
}

TEST(users, untidy_configuration_means_the_same_as_tidy) {
  add_user("carol", 42001);
  std::string text =
      "\xEF\xBB\xBF  banned.users \t=  carol , bob  \r\n   # an indented comment\r\n    \r\n\t\r\n";
  for (const std::string& line : split(bare_config())) text += "  " + line + " \r\n";
  replace_config(text);
  for (const char* user : {"bob", "carol"}) expect_refused(user, {user, "banned.users"});
  start_probe("job", {"idle"});
  EXPECT_EQ(status_of("job")["cgroup"].text(), cgroup_of("job"));
}

TEST(users, a_minimum_that_is_not_a_number_permits_no_one) {
  configure("min.user.id=1OOO");
  expect_refused("alice", {"min.user.id"});
}

TEST(users, unusual_names_run) {
  uid_t uid = 42000;
  for (const char* user : {"john.doe", "a@corp.example", "host1$", "12345", "UPPER_case-1"}) {
    add_user(user, ++uid);
    EXPECT_EQ(expect_ok(run_as(user, {"id", "-u"})), std::to_string(uid) + "\n");
  }
}

TEST(users, a_uid_beyond_the_signed_range_runs) {
  add_user("large", 3'000'000'000U);
  EXPECT_EQ(expect_ok(run_as("large", {"id", "-u"})), "3000000000\n");
}

TEST(users, a_user_in_2000_groups_runs_with_them_all) {
  expect_ok(run_as("alice"));  // A change of groups needs no restart.
  std::string lines;
  Words expected = {std::to_string(gid_of("alice"))};
  for (int gid = 50000; gid < 52000; ++gid) {
    expected.push_back(std::to_string(gid));
    lines += "team" + expected.back() + ":x:" + expected.back() + ":bob,alice\n";
  }
  append_file("/etc/group", lines);
  const std::string groups = field(expect_ok(run_as("alice", {"cat", "/proc/self/status"})), "Groups");
  EXPECT_EQ(sorted(split(groups, ' ')), sorted(expected));
}

TEST(users, a_restriction_that_would_have_no_effect_is_refused_with_its_line) {
  const std::string config = read_file(kConfig);
  for (const char* lines : {"banned.users=yarn bob", "banned.users=yarn;bob", "banned.user=bob",
                            "isolation.minimum=standard", "min_user_id=1"}) {
    const Note note(lines);
    replace_config(lines + ("\n" + config));
    expect_refusal(run_as("bob"), {"line 1"});
  }
  replace_config(config + "[bobbin]\nisolation.minimum=hadoop\nisolation.minimum=standard\n");
  expect_refusal(run_as("bob"), {"laxer value"});
  replace_config("banned.users=yarn\nbanned.users=bob\n" + config);
  expect_refusal(run_as("bob"), {"banned"});
}

// As with SSSD, the name in the list is neither the one that is asked for nor the uid's own.
TEST(users, the_lists_of_users_go_by_uid) {
  for (const char* name : {"etl@corp.example", "etl"}) add_user(name, 42001);
  for (const char* name : {"low@corp.example", "low"}) add_user(name, 901);
  configure("banned.users=etl\nallowed.system.users=low");
  expect_refusal(run_as("etl@corp.example"), {"banned"});
  expect_ok(run_as("low@corp.example"));
}

}  // namespace
}  // namespace bobbin::test
